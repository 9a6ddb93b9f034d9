#include "analyzer/input/log/oom_wordings.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "analyzer/input/log/message_text.h"
#include "schema/basics.h"
#include "schema/tables.h"

// Beyond its pool, a process has a context and libraries of no more than this.
#define MOST_OVERHEAD_BYTES (3.0 * GIB)
#define LONGEST_WORDING 64

// `text` starts with the wording, and `lead` is what came before it.
struct passage {
    const char *lead;
    const char *text;
};

#define AFTER(words) message_size_after(passage.text, words)
#define BEFORE(words) message_size_before(passage.text, words)
#define IN_LEAD(words) message_past_last(passage.lead, passage.text, words)

static double either(double first, double second) {
    return isnan(first) ? second : first;
}

static void copy_until(char name[MAX_NAME_BYTES], const char *text, const char *ends) {
    snprintf(name, MAX_NAME_BYTES, "%.*s", text ? (int)strcspn(text, ends) : 0, text ?: "");
}

// In a container, the job's own process is listed like any other.
static void decode_processes(const char *text, struct oom_figures *figures) {
    double own = NAN;
    while ((text = message_past(text, "Process")) &&
           figures->process_count < MAX_LISTED_PROCESSES) {
        const char *rest = text + strspn(text, "0123456789");
        double bytes = starts_with(rest, "has") ? message_size_at(rest + 3) : NAN;
        if (rest == text || !(bytes <= TRACE_MAX_BYTES))
            continue;
        figures->processes[figures->process_count].pid = fmin(strtod(text, NULL), UINT32_MAX);
        figures->processes[figures->process_count++].bytes = bytes;
        if (bytes >= figures->reserved && bytes <= figures->reserved + MOST_OVERHEAD_BYTES)
            own = fmin(own, bytes);
    }
    figures->own = either(figures->own, own);
}

// Up to 1.3, "cached" was the free part of the pool. Then "reserved in total" was all of it, and
// since 2.1 "reserved but unallocated" is the free part again.
static void decode_torch(struct passage passage, struct oom_figures *figures) {
    figures->device = AFTER("GPU");
    figures->requested = either(either(AFTER("Tried to allocate"), AFTER("Requested")),
                                AFTER("Tried to allocate more than"));
    figures->capacity = either(either(BEFORE("total capacity;"), AFTER("Device limit")),
                               either(AFTER("capacity of"), AFTER("capacty of")));
    figures->free =
        either(either(BEFORE("is free"), BEFORE("free;")), AFTER("(according to CUDA)"));
    figures->allocated =
        either(either(BEFORE("already allocated"), BEFORE("is allocated by PyTorch")),
               AFTER("Currently allocated"));
    figures->reserved =
        either(BEFORE("reserved in total"),
               figures->allocated + either(BEFORE("cached)"), BEFORE("is reserved by PyTorch")));
    figures->own = AFTER("this process has");
    figures->allowed = BEFORE("allowed;");
    figures->private_pools = BEFORE("allocated in private pools");
    decode_processes(passage.text, figures);
}

// Its "has been allocated" is the card's use, by every process.
static void decode_paddle(struct passage passage, struct oom_figures *figures) {
    figures->device = AFTER("on GPU");
    figures->requested = AFTER("Cannot allocate");
    figures->free = either(AFTER("available memory is only"), AFTER("available memory is"));
    figures->capacity = figures->free + BEFORE("memory has been allocated");
    figures->allocated = AFTER("actual using allocated memory");
}

// Its "allocated so far" is all that its pool has taken.
static void decode_cupy(struct passage passage, struct oom_figures *figures) {
    figures->requested = either(AFTER("allocating"), AFTER("to allocate"));
    figures->reserved = either(AFTER("allocated so far"), AFTER("(total") - figures->requested);
    figures->allowed = AFTER("limit set to");
}

static void decode_mindspore(struct passage passage, struct oom_figures *figures) {
    figures->device = message_size_at(IN_LEAD("Device(id"));
    figures->requested =
        either(either(AFTER("alloc size"), AFTER("Allocate size")), AFTER("required size"));
    figures->free = AFTER("free memory size");
}

static void decode_xla(struct passage passage, struct oom_figures *figures) {
    figures->device = either(message_size_at(IN_LEAD("(GPU_")), AFTER("GPU:"));
    figures->requested = either(AFTER("(rounded to"), AFTER("trying to allocate"));
}

// "shape[128,512] and type float".
static void decode_tensor(struct passage passage, struct oom_figures *figures) {
    static const struct {
        const char *name;
        double bytes;
    } TYPES[] = {{"float", 4}, {"half", 2},  {"bfloat16", 2}, {"double", 8}, {"int32", 4},
                 {"int64", 8}, {"uint8", 1}, {"int8", 1},     {"bool", 1}};
    figures->device = AFTER("GPU:");
    const char *shape = message_past(passage.text, "shape[");
    const char *type = shape ? message_past(shape, "] and type") : NULL;
    if (!shape)
        return;
    size_t i = 0;
    while (i < COUNT_OF(TYPES) && !starts_with(type ?: "", TYPES[i].name))
        i++;
    bool is_known = i < COUNT_OF(TYPES);
    snprintf(figures->tensor, sizeof figures->tensor, "%s[%.*s]", is_known ? TYPES[i].name : "",
             (int)strspn(shape, "0123456789, "), shape);
    figures->tensor_bytes = is_known ? TYPES[i].bytes : NAN;
    for (char *end; isdigit((unsigned char)*shape); shape = end + strspn(end, ", "))
        figures->tensor_bytes *= (double)strtoull(shape, &end, 10);
}

static void decode_onnx(struct passage passage, struct oom_figures *figures) {
    figures->requested = either(AFTER("buffer of size"), AFTER("requested bytes of"));
    if (!isnan(AFTER("requested bytes of")))
        figures->allowed = message_size_at(IN_LEAD("Available memory of"));
    copy_until(figures->operation, IN_LEAD("node. Name:'"), "'");
}

static void decode_library(struct passage passage, struct oom_figures *figures) {
    const char *library = passage.text;
    while (library > passage.lead && isupper((unsigned char)library[-1]))
        library--;
    copy_until(figures->operation, message_past(passage.text, "when calling `") ?: library, "(`_");
}

// "(32768), (1.75 GiB KV cache is needed, which is larger than the available … (1.1 GiB)".
static void decode_kv_cache(struct passage passage, struct oom_figures *figures) {
    const char *needed = IN_LEAD("),");
    if (starts_with(passage.text, "KV") && needed)
        figures->requested = message_size_at(needed);
    figures->allowed = AFTER("available KV cache memory");
    figures->tokens = either(AFTER("maximum model length is"), AFTER("stored in KV cache"));
}

// "(21.93/23.61 GiB) on startup is less than desired GPU memory utilization (0.93, 21.96 GiB)".
static void decode_engine_start(struct passage passage, struct oom_figures *figures) {
    const char *sizes = IN_LEAD("(");
    const char *share = message_past(passage.text, "utilization (");
    if (!sizes || !share)
        return;
    figures->device = message_size_at(IN_LEAD("cuda:"));
    figures->free = round(strtod(sizes, NULL) * GIB);
    figures->capacity = message_size_after(sizes, "/");
    figures->requested = message_size_after(share, ",");
}

// "[2] … Cuda failure 'out of memory'", and then "Failed to CUDA calloc 10485760 bytes".
static void decode_nccl(struct passage passage, struct oom_figures *figures) {
    figures->device = message_size_at(IN_LEAD("["));
    figures->requested = either(AFTER("CUDA calloc async"), AFTER("CUDA calloc"));
}

// "allocating 27411.50 MiB on device 1: cudaMalloc failed". The next lines say what it was for.
static void decode_ggml(struct passage passage, struct oom_figures *figures) {
    static const char *const USES[][2] = {{"kv cache", "its KV cache"},
                                          {"compute", "its compute buffers"},
                                          {"gallocr", "its compute buffers"},
                                          {"loading model", "weights"}};
    const char *size = IN_LEAD("alloc_buffer: allocating");
    if (!size) {
        figures->kind = MESSAGE_CUDA;
        return;
    }
    figures->requested = message_size_at(size);
    figures->device = message_size_at(IN_LEAD("on device"));
    for (size_t i = 0; i < COUNT_OF(USES) && !*figures->operation; i++)
        if (message_find(passage.text, USES[i][0]))
            copy_until(figures->operation, USES[i][1], "");
}

static void decode_static_memory(struct passage passage, struct oom_figures *figures) {
    const char *share = message_past(passage.text, "Raise --mem-fraction-static above");
    figures->thousandths = share ? round(1000 * strtod(share, NULL)) : NAN;
    figures->weights = message_size_at(IN_LEAD("mem usage="));
    figures->allowed = message_size_at(IN_LEAD("avail mem="));
}

static const struct oom_wording {
    const char *words;
    const char *kind;
    void (*decode)(struct passage passage, struct oom_figures *figures);
} WORDINGS[] = {
    {"CUDA out of memory", MESSAGE_TORCH, decode_torch},
    {"HIP out of memory", MESSAGE_TORCH, decode_torch},
    {"would exceed allowed memory", MESSAGE_TORCH, decode_torch},
    {"Out of memory error on GPU", MESSAGE_PADDLE, decode_paddle},
    {"Out of memory allocating", MESSAGE_CUPY, decode_cupy},
    {"out of memory to allocate", MESSAGE_CUPY, decode_cupy},
    {"emory isn't enough", MESSAGE_MINDSPORE, decode_mindspore},
    {"urrent free memory size", MESSAGE_MINDSPORE, decode_mindspore},
    {"bfc) ran out of memory", MESSAGE_XLA, decode_xla},
    {"Out of memory while trying to allocate", MESSAGE_XLA, decode_xla},
    {"OOM when allocating tensor", MESSAGE_XLA, decode_tensor},
    {"Failed to allocate memory for requested buffer", MESSAGE_ONNX, decode_onnx},
    {"is smaller than requested bytes", MESSAGE_ONNX, decode_onnx},
    {"No available memory for the cache blocks", MESSAGE_KV_CACHE, decode_kv_cache},
    {"KV cache is needed, which is larger", MESSAGE_KV_CACHE, decode_kv_cache},
    {"tokens that can be stored in KV cache", MESSAGE_KV_CACHE, decode_kv_cache},
    {"on startup is less than desired GPU memory", MESSAGE_ENGINE_START, decode_engine_start},
    {"_STATUS_ALLOC_FAILED", MESSAGE_LIBRARY, decode_library},
    {"CUFFT_ALLOC_FAILED", MESSAGE_LIBRARY, decode_library},
    {"CUDA error: out of memory", MESSAGE_CUDA, decode_torch},
    {"cuda runtime error (2) : out of memory", MESSAGE_CUDA, decode_torch},
    {"CUDA failure 2: out of memory", MESSAGE_CUDA, decode_torch},
    {"HIP error: out of memory", MESSAGE_CUDA, decode_torch},
    {"ROCm error: out of memory", MESSAGE_CUDA, decode_torch},
    {"Cuda failure 2 'out of memory'", MESSAGE_NCCL, decode_nccl},
    {"Cuda failure 'out of memory'", MESSAGE_NCCL, decode_nccl},
    {"cudaMalloc failed: out of memory", MESSAGE_GGML, decode_ggml},
    {"Not enough memory. Please try to increase --mem-fraction", MESSAGE_STATIC_MEMORY,
     decode_static_memory},
    {"weights leave no GPU memory for the KV cache", MESSAGE_STATIC_MEMORY, decode_static_memory},
    {"[CUDA]: out of memory", MESSAGE_CUDA, decode_torch},
};

bool oom_may_be_in(const char *line) {
    return strstr(line, "emory") || strstr(line, "OOM") || strstr(line, "_FAIL") ||
           strstr(line, "KV") || strstr(line, "requested") || strstr(line, "CPU buffer");
}

// XLA has an allocator for the host's memory too.
static bool is_of_host(const char *text, const char *words) {
    return starts_with(words, "bfc)") && ((words - text >= 5 && starts_with(words - 5, "host_")) ||
                                          (words - text >= 4 && starts_with(words - 4, "cpu_")));
}

const struct oom_wording *oom_wording_in(const char *text, size_t from, size_t *start) {
    const struct oom_wording *first = NULL;
    for (size_t i = 0; i < COUNT_OF(WORDINGS); i++) {
        const char *words = WORDINGS[i].words;
        const char *at = text + from - MIN(from, LONGEST_WORDING);
        while ((at = message_find(at, words)) &&
               (message_past(at, words) <= text + from || is_of_host(text, at)))
            at++;
        if (at && (!first || at < text + *start)) {
            first = &WORDINGS[i];
            *start = (size_t)(at - text);
        }
    }
    return first;
}

const char *oom_program_in(const char *text) {
    static const char *const SIGNS[][2] = {
        {"/sglang/", PROGRAM_SGLANG},       {"/vllm/", PROGRAM_VLLM},
        {"(EngineCore", PROGRAM_VLLM},      {"(VllmWorker", PROGRAM_VLLM},
        {"/deepspeed/", PROGRAM_DEEPSPEED}, {"ggml", PROGRAM_GGML},
        {"llamarunner", PROGRAM_GGML},      {"ray::", PROGRAM_RAY}};
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (strstr(text, SIGNS[i][0]))
            return SIGNS[i][1];
    return NULL;
}

struct oom_figures oom_no_figures(const char *kind) {
    return (struct oom_figures){kind,
                                NAN,
                                NAN,
                                NAN,
                                NAN,
                                NAN,
                                NAN,
                                NAN,
                                NAN,
                                NAN,
                                NAN,
                                NAN,
                                .weights = NAN,
                                .thousandths = NAN};
}

struct oom_figures oom_decode(const struct oom_wording *wording, const char *text, size_t start) {
    struct oom_figures figures = oom_no_figures(wording->kind);
    wording->decode((struct passage){text, text + start}, &figures);
    figures.program = oom_program_in(text);
    double *sizes[] = {&figures.capacity, &figures.free,    &figures.allocated,   &figures.reserved,
                       &figures.own,      &figures.allowed, &figures.tensor_bytes};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        *sizes[i] = *sizes[i] >= 0 && *sizes[i] <= TRACE_MAX_BYTES ? *sizes[i] : NAN;
    return figures;
}
