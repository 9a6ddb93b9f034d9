#include "analyzer/diagnose/messages.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/kinds/diagnoses.h"
#include "analyzer/report/places.h"

// A pool with less than this share of its limit left is full.
#define SPARE_SHARE 0.01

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
        finding->summary = "The card is full, through this job or another";
        finding->fix =
            TEXT("see in nvidia-smi whether another process is on the card. If none is: %s",
                 finding->fix);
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
    finding->fix = "record the job with analyzer run, or look in nvidia-smi, to see which. If the "
                   "card is not full, run with CUDA_LAUNCH_BLOCKING=1: an index out of range in an "
                   "earlier kernel can give this error too";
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
    } KINDS[] = {{MESSAGE_XLA, explain_xla},         {MESSAGE_PADDLE, explain_paddle},
                 {MESSAGE_ONNX, explain_onnx},       {MESSAGE_KV_CACHE, explain_kv_cache},
                 {MESSAGE_LIBRARY, explain_library}, {MESSAGE_ENGINE_START, explain_engine_start}};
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
    report->oom.cause = report->findings->kind;
}
