#include "analyzer/diagnose/messages.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/kinds/diagnoses.h"
#include "analyzer/diagnose/shortfall.h"
#include "analyzer/report/places.h"

#define TEXT(...) text_format(&report->texts, __VA_ARGS__)
#define BYTES(value) as_bytes((double)(value)).text

static const char *text_of(const struct summary *run, const char *key) {
    return trace_run_value(run->trace, key) ?: "";
}

static double figure_of(const struct summary *run, const char *key) {
    double figure = *text_of(run, key) ? strtod(text_of(run, key), NULL) : NAN;
    return figure >= 0 && figure <= TRACE_MAX_BYTES ? figure : NAN;
}

static const char *mebibytes(double bytes, struct report *report) {
    return TEXT("%s MiB", as_count((uint64_t)(bytes / MIB)).text);
}

static void explain_xla(const struct summary *run, struct finding *finding, struct report *report) {
    struct oom *oom = &report->oom;
    double limit = figure_of(run, RUN_MESSAGE_LIMIT);
    double largest = figure_of(run, RUN_MESSAGE_BUFFER);
    const char *tensor = text_of(run, RUN_MESSAGE_TENSOR);
    if (limit > 0 && oom->allocated != UNKNOWN && oom->requested) {
        double left = fmax(limit - (double)oom->allocated, 0);
        oom->explanation =
            TEXT("%s was asked of a pool whose limit of %s %s", BYTES(oom->requested), BYTES(limit),
                 left < SPARE_SHARE * limit ? "is all in use."
                 : left < (double)oom->requested
                     ? TEXT("has %s in use.", BYTES(oom->allocated))
                     : TEXT("has only %s in use. The rest is in smaller pieces, or the card could "
                            "not give it.",
                            BYTES(oom->allocated)));
    }
    if (largest > 0) {
        finding->summary = "The buffers of one compiled program do not fit";
        finding->evidence = TEXT("its largest buffer is %.2f GiB, %s", largest / GIB, tensor);
        finding->site_label = "made at";
        finding->fix = "make that array smaller, with a smaller batch or with jax.lax.map over its "
                       "first axis; or recompute it, with jax.checkpoint";
    } else if (*tensor) {
        oom->explanation = TEXT("%s It was for a tensor of %s.", oom->explanation, tensor);
    }
}

static void blame_any_process(struct finding *finding, struct report *report) {
    finding->summary = "The card is full, through this job or another";
    finding->fix = TEXT("see in nvidia-smi whether another process is on the card. If none is: %s",
                        finding->fix ?: "use a smaller batch or model");
}

static void explain_paddle(const struct summary *run, struct finding *finding,
                           struct report *report) {
    (void)run;
    struct oom *oom = &report->oom;
    if (oom->capacity == UNKNOWN || oom->free == UNKNOWN)
        return;
    double used = (double)(oom->capacity - oom->free);
    if (oom->allocated == UNKNOWN) {
        finding->evidence = TEXT("%s is in use by all processes together; the message does not "
                                 "say how much of it is this job's",
                                 BYTES(used));
        blame_any_process(finding, report);
    } else if (strcmp(finding->kind, "other-process") == 0) {
        finding->summary = "Most of the card is not this job's tensors";
        finding->evidence =
            TEXT("the job's tensors are %s of the %s in use", BYTES(oom->allocated), BYTES(used));
        finding->fix = "see in nvidia-smi who holds the rest. If it is another process, stop it or "
                       "choose another card. If it is this one, it is Paddle's cache: call "
                       "paddle.device.cuda.empty_cache()";
    }
}

static void explain_onnx(const struct summary *run, struct finding *finding,
                         struct report *report) {
    struct oom *oom = &report->oom;
    double left = figure_of(run, RUN_MESSAGE_LIMIT);
    if (!oom->requested)
        return;
    oom->explanation =
        TEXT("ONNX Runtime's arena could not give %s bytes%s%s%s.", as_count(oom->requested).text,
             oom->where.operation ? " to the node " : "", oom->where.operation ?: "",
             isnan(left) ? "" : TEXT(": %s was left under its gpu_mem_limit", BYTES(left)));
    finding->fix = TEXT("%suse a smaller input, or fewer sessions; or set arena_extend_strategy to "
                        "kSameAsRequested, and cudnn_conv_use_max_workspace to 0",
                        isnan(left) ? "" : "raise gpu_mem_limit; ");
}

static void explain_kv_cache(const struct summary *run, struct finding *finding,
                             struct report *report) {
    struct oom *oom = &report->oom;
    double room = figure_of(run, RUN_MESSAGE_LIMIT);
    double tokens = figure_of(run, RUN_MESSAGE_TOKENS);
    bool has_some = room > 0 || tokens > 0;
    report->headline = TEXT("Out of memory: vLLM has %s room left for its KV cache.",
                            has_some ? "too little" : "no");
    oom->explanation = "the cache gets what is left of gpu_memory_utilization's share of the card, "
                       "after the weights and the largest batch's activations.";
    finding->summary = has_some ? "The KV cache cannot hold one request of the greatest length"
                                : "The weights and activations leave no room for the KV cache";
    finding->evidence = oom->requested && room >= 0 ? TEXT("one request needs %s, and %s is left",
                                                           BYTES(oom->requested), BYTES(room))
                                                    : "vLLM refused to start";
    finding->confidence = "high";
    finding->fix = TEXT(
        "%s; raise gpu_memory_utilization, up to about 0.95; lower max_num_seqs; or use "
        "enforce_eager=True, quantized weights or a larger tensor_parallel_size",
        tokens > 0 ? TEXT("set max_model_len to %.0f or less", tokens) : "lower max_model_len");
}

static void explain_engine_start(const struct summary *run, struct finding *finding,
                                 struct report *report) {
    (void)run;
    struct oom *oom = &report->oom;
    if (oom->capacity == UNKNOWN || oom->free == UNKNOWN)
        return;
    report->headline = "Out of memory: the card did not have vLLM's share free as it started.";
    oom->explanation = TEXT("gpu_memory_utilization asks for %s, and the card had %s free.",
                            BYTES(oom->requested), BYTES(oom->free));
    finding->kind = "other-process";
    finding->bytes = oom->capacity - oom->free;
    finding->summary = "Something else was on the card already";
    finding->evidence = TEXT("%s was in use before vLLM took any", BYTES(finding->bytes));
    finding->fix = TEXT("stop what nvidia-smi lists, or set gpu_memory_utilization to %.2f or less",
                        floor(100 * (double)oom->free / (double)oom->capacity) / 100);
}

static void explain_library(const struct summary *run, struct finding *finding,
                            struct report *report) {
    const char *name =
        *text_of(run, RUN_MESSAGE_NAME) ? text_of(run, RUN_MESSAGE_NAME) : "a library";
    report->headline = TEXT("Out of memory: the card was full when %s wanted some.", name);
    report->oom.explanation =
        "cuBLAS, cuDNN and their like take memory from the driver, outside PyTorch's pool, so the "
        "pool's cache is of no use to them.";
    finding->summary = "This job's pool, or another process, had filled the card";
    finding->evidence = "the message has no figures";
    finding->fix = "record the job with vramtrace run, or look in nvidia-smi, to see which. If the "
                   "card is not full, run with CUDA_LAUNCH_BLOCKING=1: an index out of range in an "
                   "earlier kernel can give this error too";
}

static void explain_torch(const struct summary *run, struct finding *finding,
                          struct report *report) {
    if (strcmp(finding->kind, "peak") == 0)
        shortfall_explain(figure_of(run, RUN_MESSAGE_LIMIT), finding, report);
}

static void explain_cuda(const struct summary *run, struct finding *finding,
                         struct report *report) {
    (void)run;
    if (report->oom.requested)
        return;
    finding->evidence = "the message has no figures";
    blame_any_process(finding, report);
}

static void explain_nccl(const struct summary *run, struct finding *finding,
                         struct report *report) {
    (void)run;
    struct oom *oom = &report->oom;
    report->headline = TEXT("Out of memory: the card was full when NCCL wanted %s.",
                            oom->requested ? TEXT("%s", BYTES(oom->requested)) : "some");
    oom->explanation = "NCCL takes its buffers from the driver, outside PyTorch's pool, so the "
                       "pool's cache is of no use to it.";
    finding->summary = "This job's pool, or another process, had filled the card";
    finding->evidence = "the log does not say what was on the card";
    finding->fix =
        "call torch.cuda.empty_cache() before the first collective of each group, or run "
        "that collective before the model is loaded. See in nvidia-smi that no other "
        "process is on the card";
}

static void explain_ggml(const struct summary *run, struct finding *finding,
                         struct report *report) {
    struct oom *oom = &report->oom;
    const char *use = text_of(run, RUN_MESSAGE_NAME);
    report->headline = TEXT("Out of memory: llama.cpp asked GPU %u for %s%s%s.", oom->device,
                            oom->requested ? TEXT("%s", BYTES(oom->requested)) : "memory",
                            *use ? " for " : "", use);
    oom->where.operation = NULL;
    finding->summary = "The card did not have that much free";
    finding->evidence = "the message does not say what else was on the card";
}

static void explain_static_memory(const struct summary *run, struct finding *finding,
                                  struct report *report) {
    double weights = figure_of(run, RUN_MESSAGE_WEIGHTS);
    double left = figure_of(run, RUN_MESSAGE_LIMIT);
    report->headline = "Out of memory: SGLang has no room left for its KV cache.";
    report->oom.explanation = "the cache gets what is left of --mem-fraction-static's share of the "
                              "card, after the weights.";
    finding->summary = "The weights leave no room for the KV cache";
    finding->evidence = weights > 0 && left >= 0
                            ? TEXT("the weights took %s, and left %s", BYTES(weights), BYTES(left))
                            : "SGLang refused to start";
    finding->confidence = "high";
    finding->fix = "spread the weights over more cards with --tp-size, or quantize them with "
                   "--quantization fp8. Raising --mem-fraction-static helps only if several GiB of "
                   "the card are still free";
    double share = figure_of(run, RUN_MESSAGE_SHARE) / 1000;
    if (share > 0 && share < 1)
        finding->fix =
            TEXT("raise --mem-fraction-static above %.3f, if that leaves a few GiB of the "
                 "card for activations. Otherwise raise --tp-size, or give --quantization fp8",
                 share);
}

// Where the job's own use is to blame, the fix is in the settings of the program that ran it.
static void name_program(const struct summary *run, struct finding *finding,
                         struct report *report) {
    static const struct {
        const char *name;
        const char *summary;
        const char *fix;
    } PROGRAMS[] = {
        {PROGRAM_VLLM, "vLLM needed more than it had left outside its KV cache",
         "if it had started, lower --gpu-memory-utilization, --max-num-batched-tokens or "
         "--max-num-seqs, or give --enforce-eager. If it was loading the weights, quantize them, "
         "or "
         "raise --tensor-parallel-size"},
        {PROGRAM_SGLANG, "SGLang needed more than it had left outside its KV cache",
         "if it had started, lower --mem-fraction-static, --chunked-prefill-size or "
         "--max-running-requests. If it was loading the weights, quantize them, or raise "
         "--tp-size"},
        {PROGRAM_DEEPSPEED, NULL,
         "lower train_micro_batch_size_per_gpu; or in zero_optimization, raise stage, or set "
         "offload_optimizer. If it ran for many steps first, record it to see what grows"},
        {PROGRAM_GGML, NULL,
         "put fewer layers on the card (--n-gpu-layers, or num_gpu in ollama), shorten the context "
         "(--ctx-size, or num_ctx), take a smaller quantization, or give this card a smaller share "
         "with --tensor-split"},
        {PROGRAM_RAY, NULL, NULL}};
    const char *kind = text_of(run, RUN_MESSAGE);
    bool is_plain = strcmp(kind, MESSAGE_TORCH) == 0 || strcmp(kind, MESSAGE_CUDA) == 0;
    for (size_t i = 0; i < COUNT_OF(PROGRAMS); i++) {
        if (strcmp(text_of(run, RUN_MESSAGE_PROGRAM), PROGRAMS[i].name) != 0 ||
            (!is_plain && strcmp(kind, MESSAGE_GGML) != 0))
            continue;
        if (is_plain)
            report->headline = TEXT("%s It ran under %s.", report->headline, PROGRAMS[i].name);
        if (strcmp(finding->kind, "fragmentation") == 0 && PROGRAMS[i].fix)
            finding->fix = TEXT("set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True. Or, %s",
                                PROGRAMS[i].fix);
        if (strcmp(finding->kind, "peak") != 0 || figure_of(run, RUN_MESSAGE_LIMIT) > 0)
            continue;
        finding->summary = run->stacks[run->failures.last.stack].in_loader
                               ? "The card filled up while the weights were being loaded"
                               : PROGRAMS[i].summary ?: finding->summary;
        finding->fix = PROGRAMS[i].fix ?: finding->fix;
    }
}

static void explain_summary(const struct summary *run, struct report *report) {
    double allocated = figure_of(run, RUN_MESSAGE_PEAK_ALLOCATED);
    double reserved = figure_of(run, RUN_MESSAGE_PEAK_RESERVED);
    if (isnan(allocated + reserved))
        return;
    report->memory.peak_allocated = (int64_t)allocated;
    report->memory.peak_reserved = (int64_t)reserved;
    const char *peaks = TEXT("The peak was %s allocated, and %s reserved.",
                             mebibytes(allocated, report), mebibytes(reserved, report));
    double failures = figure_of(run, RUN_MESSAGE_FAILURES);
    report->headline = failures > 0
                           ? TEXT("Out of memory: PyTorch's pool has had %.0f failure%s. %s",
                                  failures, plural((uint64_t)failures), peaks)
                           : TEXT("%s %s", report->headline, peaks);
    if (!report->has_oom || !report->findings)
        return;
    report->need.peak_allocated = report->findings->bytes = (int64_t)allocated;
    report->need.text = TEXT("at least %s", BYTES(allocated));
    report->oom.explanation = "the table does not say how much was asked for, or when.";
    report->findings->evidence =
        is_wasteful((uint64_t)reserved, (uint64_t)allocated)
            ? "far more was reserved than was ever in use, so the request was very large, or the "
              "cache was in small pieces"
            : "what was reserved was in use, so the cache is not to blame";
}

void message_explain(const struct summary *run, struct report *report) {
    static const struct {
        const char *kind;
        void (*explain)(const struct summary *run, struct finding *finding, struct report *report);
    } KINDS[] = {{MESSAGE_XLA, explain_xla},
                 {MESSAGE_PADDLE, explain_paddle},
                 {MESSAGE_ONNX, explain_onnx},
                 {MESSAGE_KV_CACHE, explain_kv_cache},
                 {MESSAGE_LIBRARY, explain_library},
                 {MESSAGE_ENGINE_START, explain_engine_start},
                 {MESSAGE_TORCH, explain_torch},
                 {MESSAGE_CUDA, explain_cuda},
                 {MESSAGE_NCCL, explain_nccl},
                 {MESSAGE_GGML, explain_ggml},
                 {MESSAGE_STATIC_MEMORY, explain_static_memory}};
    const char *kind = text_of(run, RUN_MESSAGE);
    if (strcmp(kind, MESSAGE_SUMMARY) == 0)
        explain_summary(run, report);
    if (!*kind || !report->has_oom || !report->findings)
        return;
    struct finding *finding = &arrlast(report->findings);
    const char *name =
        *text_of(run, RUN_MESSAGE_NAME) ? TEXT("%s", text_of(run, RUN_MESSAGE_NAME)) : NULL;
    if (strcmp(kind, MESSAGE_LIBRARY) == 0)
        report->oom.call = name;
    else
        report->oom.where.operation = name;
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if (strcmp(kind, KINDS[i].kind) == 0)
            KINDS[i].explain(run, finding, report);
    name_program(run, finding, report);
    report->oom.cause = report->findings->kind;
}
