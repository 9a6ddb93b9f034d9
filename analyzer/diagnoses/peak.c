// Nothing leaks, but one step needs too much. Where an allocation failed for some other reason,
// this says what the figures show and blames no line.
#include "analyzer/diagnoses/diagnoses.h"
#include "analyzer/diagnoses/places.h"
#include "analyzer/support/containers.h"

// A job that lived is this close to dying.
#define NEARLY_FULL_SHARE 0.9
// Every pool wastes a little. From this share of the card, waste is a cause of its own,
#define FRAGMENTED_SHARE 0.1
// and from this share, so are other processes.
#define CROWDED_SHARE 0.25
// With no figure per process, a context and its libraries are taken to need at most this.
#define LARGEST_CONTEXT_BYTES (1.0 * GIB)
// Growth smaller than this share of the card did not cause a failure.
#define LEAST_GUILTY_SHARE 0.02

static double grown_bytes(const struct report *report, uint32_t device) {
    double bytes = 0;
    FOR_EACH (finding, report->findings)
        if (finding->is_growth && finding->device == device && finding->bytes > 0)
            bytes += (double)finding->bytes;
    return bytes;
}

static double other_process_bytes(const struct outside *outside) {
    return outside->knows_other_processes
               ? (double)outside->other_process_bytes
               : fmax(0, (double)outside_bytes(outside) - LARGEST_CONTEXT_BYTES);
}

// Whether something else explains the failure; if that is not a finding already, says what.
static bool has_other_cause(const struct replay *run, struct report *report) {
    const struct oom *oom = &report->oom;
    if (oom->capacity == UNKNOWN)
        return grown_bytes(report, oom->device) >= (double)oom->requested;
    double capacity = (double)oom->capacity;
    double excess =
        (double)oom->allocated + (double)oom->requested + (double)MAX(oom->outside, 0) - capacity;
    double grown = grown_bytes(report, oom->device);
    if (grown >= excess && grown >= LEAST_GUILTY_SHARE * capacity)
        return true;
    double others = other_process_bytes(&run->devices[oom->device].outside);
    const char *cause = NULL;
    if (others >= excess && others >= CROWDED_SHARE * capacity)
        cause = text_format(&report->texts,
                            "Other processes hold about %s of the card; without them the request "
                            "would have fitted. nvidia-smi lists them.",
                            as_bytes(others).text);
    else if (excess <= 0 && (uint64_t)oom->cached >= oom->requested &&
             (double)oom->cached >= FRAGMENTED_SHARE * capacity)
        cause = text_format(&report->texts,
                            "The pool had %s cached, but in no piece large enough. Try "
                            "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
                            as_bytes((double)oom->cached).text);
    if (cause)
        arrput(report->notices, cause);
    return cause;
}

static struct finding live_at(const struct replay *run, enum moment moment, uint32_t device,
                              struct contribution request, struct texts *texts) {
    struct finding finding = {
        .device = device, .rate = {NAN, NAN}, .since_step = UNKNOWN, .confidence = "high"};
    struct contribution *parts = NULL;
    if (request.maker)
        arrput(parts, request);
    for (ptrdiff_t id = 0; id < hmlen(run->makers.all); id++) {
        const struct maker *maker = &run->makers.all[id];
        int64_t bytes = (int64_t)maker_level_at(&run->makers, maker, moment);
        if (bytes && maker->key.makes == MAKES_BLOCKS && maker->key.device == device &&
            !is_framework_library(&run->sites[maker->key.stack]))
            arrput(parts, ((struct contribution){maker, bytes, {NAN, NAN}}));
    }
    FOR_EACH (part, parts)
        finding.bytes += part->bytes;
    finding.shares = shares_of(run, parts, false, texts);
    arrfree(parts);
    finding.fix = "make the largest of these smaller: use a smaller batch with gradient "
                  "accumulation, mixed precision or activation checkpointing, and evaluate under "
                  "torch.no_grad()";
    if (!trace_run_value(run->trace, RUN_PYTHON))
        finding.fix = "make the largest of these smaller, or work through the data in pieces";
    return finding;
}

static void explain_failure(const struct replay *run, struct report *report) {
    const struct oom *oom = &report->oom;
    struct maker asker = {
        .key = {.stack = run->failures.last.stack, .shown_stack = run->failures.last.stack}};
    struct contribution request = {&asker, (int64_t)MIN(oom->requested, INT64_MAX / 2), {NAN, NAN}};
    struct finding finding = live_at(run, MOMENT_FAILURE, oom->device, request, &report->texts);
    finding.summary = "One step needs more memory than the job can have";
    finding.evidence =
        text_format(&report->texts, "%s alive, and %s more asked for",
                    as_bytes((double)oom->allocated).text, as_bytes((double)oom->requested).text);
    // With few steps before the failure, a fast leak looks the same.
    if (report->steps == UNKNOWN && oom->requested < (uint64_t)oom->allocated)
        finding.confidence = "medium";
    arrput(report->findings, finding);
}

static void warn_if_nearly_full(const struct replay *run, const struct device_summary *device,
                                struct report *report) {
    uint64_t allocated = device_allocated(&run->devices[device->id].at_peak);
    double room = (double)device->capacity - (double)MAX(device->outside, 0);
    if (device->capacity == UNKNOWN || !allocated || grown_bytes(report, device->id) > 0 ||
        (double)allocated < NEARLY_FULL_SHARE * room)
        return;
    struct finding finding =
        live_at(run, MOMENT_PEAK, device->id, (struct contribution){0}, &report->texts);
    finding.summary = "The peak comes close to filling the card";
    finding.evidence =
        text_format(&report->texts, "%s alive at the peak, of %s that the job can have",
                    as_bytes((double)allocated).text, as_bytes(fmax(room, 0)).text);
    if (finding.shares)
        arrput(report->findings, finding);
}

void diagnose_peak(const struct evidence *evidence, struct report *report) {
    if (!report->has_oom) {
        FOR_EACH (device, report->devices)
            warn_if_nearly_full(evidence->run, device, report);
    } else if (!has_other_cause(evidence->run, report)) {
        explain_failure(evidence->run, report);
    }
}
