// The traces of PyTorch's profiler (Kineto), in the category names of 2021 and of today.
#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"
#include "analyzer/input/common/importers.h"
#include "analyzer/input/files/text_lines.h"
#include "analyzer/input/profile/profile_player.h"
#include "analyzer/input/profile/trace_events.h"

// c10::DeviceType.
#define DEVICE_TYPE_CUDA 1
#define MAX_CALL_STACK_FRAMES 256

#define MEMBER(NAME) (object->members[MEMBER_##NAME])
#define NUMBER(NAME) strtoll(MEMBER(NAME), NULL, 10)

struct reading {
    struct profile profile;
    struct described_device {
        char name[64];
        uint64_t capacity;
        bool is_used;
    } devices[TRACE_MAX_DEVICES];
    uint64_t records;
    bool has_memory;
    bool has_totals;
    bool has_kernels;
    bool has_python;
    bool has_functions_only;
};

static bool recognizes(const struct stream *stream) {
    struct text_lines *lines = text_lines_of_head(stream);
    bool is_trace = false;
    struct text_line line;
    for (size_t count = 0; !is_trace && lines && text_lines_next(lines, &line); count++) {
        char first = line.text[strspn(line.text, " \t")];
        if (!count && first != '{' && first != '[')
            break;
        is_trace = strstr(line.text, "\"traceEvents\"") || strstr(line.text, "\"ph\":");
    }
    text_lines_close(lines);
    return is_trace;
}

// Microseconds since 1970 with three decimals are more than a double holds.
static uint64_t nanoseconds(const char *text) {
    char *end;
    uint64_t ns = MIN(strtoull(text, &end, 10), TRACE_MAX_NS / 1000) * 1000;
    if (strpbrk(end, "eE"))
        return (uint64_t)fmin(fmax(strtod(text, NULL) * 1000, 0), (double)TRACE_MAX_NS);
    for (uint64_t unit = *end == '.' ? 100 : 0; unit && isdigit((unsigned char)*++end); unit /= 10)
        ns += (uint64_t)(*end - '0') * unit;
    return *text == '-' ? 0 : ns;
}

static uint64_t size_of(const char *text) {
    return MIN(strtoull(text + (*text == '-'), NULL, 10), TRACE_MAX_BYTES);
}

// The profiler takes the folders of sys.path off a file's name, so only the name itself can tell a
// library's code from the user's.
static bool is_library_file(const char *file) {
    static const char *const STARTS[] = {"torch/",        "torchvision/",
                                         "torchaudio/",   "torchmetrics/",
                                         "transformers/", "diffusers/",
                                         "accelerate/",   "deepspeed/",
                                         "lightning/",    "pytorch_lightning/",
                                         "peft/",         "timm/",
                                         "triton/",       "numpy/",
                                         "tqdm/",         "multiprocessing/",
                                         "concurrent/",   "threading.py",
                                         "runpy.py",      "contextlib.py",
                                         "functools.py",  "copy.py"};
    for (size_t i = 0; i < COUNT_OF(STARTS); i++)
        if (starts_with(file, STARTS[i]))
            return true;
    return false;
}

// "train.py(12): main". 0 for anything else, such as a built-in function.
static uint32_t python_frame(struct reading *reading, const char *text) {
    const char *close = strstr(text, "): ");
    const char *open = close ? memrchr(text, '(', (size_t)(close - text)) : NULL;
    if (!open)
        return 0;
    char file[MAX_IMPORTED_TEXT];
    snprintf(file, sizeof file, "%s%.*s", is_library_file(text) ? ".../site-packages/" : "",
             (int)(open - text), text);
    reading->has_python = true;
    return builder_python_frame(reading->profile.builder, file,
                                (uint32_t)strtoul(open + 1, NULL, 10), close + 3, "");
}

// Older profiles give each operator its stack, from the inside out.
static uint32_t call_stack(struct reading *reading, const char *text) {
    AUTO_FREE char *copy = *text ? strdup(text) : NULL;
    uint32_t frames[MAX_CALL_STACK_FRAMES];
    size_t count = 0;
    for (char *rest = copy; rest && count < MAX_CALL_STACK_FRAMES;)
        frames[count++] = python_frame(reading, strsep(&rest, ";"));
    uint32_t stack = 0;
    while (count)
        stack = builder_call(reading->profile.builder, stack, frames[--count]);
    return stack;
}

static void add(struct reading *reading, struct record record, unsigned kind) {
    record.kind = (uint8_t)kind;
    reading->records++;
    sorter_add(reading->profile.sorter, record);
}

static bool take_device(struct reading *reading, int64_t id, struct record *record) {
    record->device = (uint8_t)id;
    return (uint64_t)id < TRACE_MAX_DEVICES && (reading->devices[id].is_used = true);
}

static void add_memory(struct reading *reading, const struct trace_object *object,
                       struct record record, bool is_failure) {
    record.bytes = size_of(MEMBER(BYTES));
    if (NUMBER(DEVICE_TYPE) != DEVICE_TYPE_CUDA || !record.bytes ||
        !take_device(reading, NUMBER(DEVICE_ID), &record))
        return;
    bool is_free = *MEMBER(BYTES) == '-';
    record.address = strtoull(MEMBER(ADDRESS), NULL, 10);
    record.reserved_bytes = size_of(MEMBER(RESERVED));
    reading->has_memory = true;
    struct first_total *first = &reading->profile.first_totals[record.device];
    if (*MEMBER(ALLOCATED) && (!first->is_known || record.time_ns < first->time_ns)) {
        uint64_t after = size_of(MEMBER(ALLOCATED));
        uint64_t before = is_failure ? after
                          : is_free  ? after + record.bytes
                                     : after - MIN(after, record.bytes);
        *first = (struct first_total){true, record.time_ns, MIN(before, TRACE_MAX_BYTES),
                                      record.reserved_bytes};
        reading->has_totals = true;
    }
    add(reading, record, is_failure ? EVENT_FAILURE : is_free ? EVENT_FREE : EVENT_ALLOC);
}

static void add_device_work(struct reading *reading, const struct trace_object *object,
                            struct record record, enum event_kind kind) {
    if (!take_device(reading, NUMBER(DEVICE), &record))
        return;
    reading->has_kernels = true;
    record.thread = 0;
    record.row = kind == EVENT_LAUNCH ? builder_string(reading->profile.builder, MEMBER(NAME)) : 0;
    record.stream = (uint32_t)NUMBER(STREAM);
    record.correlation = (uint32_t)NUMBER(CORRELATION);
    record.bytes = size_of(MEMBER(COPIED));
    add(reading, record, kind);
}

static void add_range(struct reading *reading, const char *name, struct record record) {
    record.row = builder_string(reading->profile.builder, name);
    add(reading, record, EVENT_RANGE_BEGIN);
    record.time_ns += record.duration_ns;
    record.duration_ns = record.duration_ns ? UINT64_MAX : 0; // so that it ends before the next
    add(reading, record, EVENT_RANGE_END);
}

static void add_python_call(struct reading *reading, const char *name, struct record record) {
    bool is_layer = starts_with(name, "nn.Module: ");
    record.row =
        is_layer ? builder_string(reading->profile.builder, name) : python_frame(reading, name);
    reading->has_functions_only = true;
    if (record.row)
        add(reading, record, is_layer ? RECORD_LAYER_CALL : RECORD_PYTHON_CALL);
}

static void add_operator(struct reading *reading, const struct trace_object *object,
                         struct record record) {
    const char *name = MEMBER(NAME);
    record.row = builder_native_frame(reading->profile.builder, "libtorch", name);
    record.address = call_stack(reading, MEMBER(CALL_STACK));
    bool is_backward = strstr(name, "autograd::") || strstr(name, "Backward");
    add(reading, record, is_backward ? RECORD_BACKWARD : RECORD_OPERATOR);
}

static void add_span(struct reading *reading, const struct trace_object *object,
                     struct record record) {
    const char *category = MEMBER(CATEGORY);
#define IS_IN(new, old) (strcmp(category, new) == 0 || strcmp(category, old) == 0)
    bool is_operator = IS_IN("cpu_op", "Operator");
    if (IS_IN("kernel", "Kernel"))
        add_device_work(reading, object, record, EVENT_LAUNCH);
    else if (IS_IN("gpu_memcpy", "Memcpy"))
        add_device_work(reading, object, record, EVENT_COPY);
    else if (IS_IN("gpu_memset", "Memset"))
        add_device_work(reading, object, record, EVENT_MEMSET);
    else if (strcmp(category, "python_function") == 0)
        add_python_call(reading, MEMBER(NAME), record);
    else if (strcmp(category, "user_annotation") == 0 || (is_operator && strchr(MEMBER(NAME), '#')))
        add_range(reading, MEMBER(NAME), record);
    else if (is_operator)
        add_operator(reading, object, record);
    else if (IS_IN("cuda_runtime", "Runtime") && starts_with(MEMBER(NAME), "cudaGraphLaunch"))
        add(reading, record, EVENT_GRAPH_LAUNCH);
}

static void visit(void *context, const struct trace_object *object) {
    struct reading *reading = context;
    struct record record = {.time_ns = nanoseconds(MEMBER(TIME)),
                            .thread = (uint32_t)NUMBER(THREAD)};
    bool is_failure = strcmp(MEMBER(NAME), "[OutOfMemory]") == 0;
    // Flows, labels and the like are understood, and of no use.
    builder_count(reading->profile.builder, object->is_device || *MEMBER(PHASE) || *MEMBER(NAME),
                  NULL);
    if (object->is_device && (uint64_t)NUMBER(ID) < TRACE_MAX_DEVICES) {
        struct described_device *device = &reading->devices[NUMBER(ID)];
        snprintf(device->name, sizeof device->name, "%s", MEMBER(NAME));
        device->capacity = size_of(MEMBER(CAPACITY));
    } else if (is_failure || strcmp(MEMBER(NAME), "[memory]") == 0) {
        add_memory(reading, object, record, is_failure);
    } else if (*MEMBER(PHASE) == 'X') {
        record.duration_ns = nanoseconds(MEMBER(DURATION));
        add_span(reading, object, record);
    }
}

static void explain_limits(const struct reading *reading, struct json_damage damage) {
    struct builder *builder = reading->profile.builder;
    builder_lack(builder, LACK_TEARDOWN | (reading->has_memory ? 0 : LACK_ALLOCATED) |
                              (reading->has_totals ? 0 : LACK_RESERVED) |
                              (reading->has_kernels ? 0 : LACK_KERNELS) |
                              (reading->has_python ? 0 : LACK_LOOPS));
    if (damage.is_cut)
        builder_note_cut(builder,
                         "The profile is cut short. Its events are not in order of time, so "
                         "whole kinds of them may be missing");
    builder->rows += damage.broken_objects;
    builder->rows_not_understood += damage.broken_objects;
    if (!reading->has_memory)
        builder_notice(builder, "The profile has no [memory] events of a GPU. For those, pass "
                                "profile_memory=True and with_stack=True");
    else if (!reading->has_totals)
        builder_notice(builder, "This old a profile has no addresses or totals. Frees are matched "
                                "by size, and what was there throughout is not counted");
    if (reading->has_memory && !reading->has_python)
        builder_notice(builder,
                       "The profile has no Python stacks. For those, pass with_stack=True");
    else if (reading->has_memory && reading->has_functions_only)
        builder_notice(builder, "The profiler records functions, so a line is where its function "
                                "begins, or where it was when profiling began");
    builder_notice(builder, "A profile has only PyTorch's pool: no context, other processes, "
                            "segments or holders. For those: " RECORD_IT);
}

static bool convert(struct reading *reading, struct stream *stream, struct error *error) {
    struct builder *builder = reading->profile.builder;
    struct json_damage damage = {0};
    struct error cause;
    if (!trace_events_scan(stream, visit, reading, &damage, &cause))
        return fail(error, "cannot read the JSON of %s: %s", builder->path, cause.message);
    if (!reading->records)
        return fail(error, "%s is a Chrome trace, but has none of the events of PyTorch's profiler",
                    builder->path);
    for (size_t id = 0; id < TRACE_MAX_DEVICES; id++)
        if (reading->devices[id].is_used)
            builder_device(builder, id, reading->devices[id].name, reading->devices[id].capacity);
    explain_limits(reading, damage);
    if (!profile_play(&reading->profile, error))
        return false;
    if (damage.is_cut)
        builder_event(builder, &(struct event){.kind = EVENT_GAP});
    return true;
}

static bool read_profile(struct stream *stream, struct builder *builder, struct error *error) {
    struct reading reading = {.profile = {.builder = builder, .sorter = sorter_create()}};
    bool is_read = convert(&reading, stream, error);
    sorter_destroy(reading.profile.sorter);
    return is_read;
}

const struct importer PROFILER_IMPORTER = {SOURCE_PROFILER, recognizes, read_profile};
