// Nothing leaks, but one step needs too much.
#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/post_mortem.h"
#include "analyzer/diagnose/kinds/settings_advice.h"
#include "analyzer/report/places.h"

// A job that lived is this close to dying.
#define NEARLY_FULL_SHARE 0.9

// If this share of it is older than a history of so few steps, it may have leaked before then.
#define OLDER_SHARE 0.25
#define FEW_STEPS 6
#define LEAK_OR_STEP "The job needs more than it can have, through a leak or one large step"

static const char *const FIXES[PART_LIMIT] = {
    [PART_PARAMETERS] = "keep the weights in 16 bits or fewer, or spread them over several cards",
    [PART_GRADIENTS] = "freeze the layers that need no training, or shard the gradients",
    [PART_OPTIMIZER_STATE] = "use an optimizer with less state, or shard it, as FSDP and ZeRO do",
    [PART_ACTIVATIONS] = "use a smaller batch with gradient accumulation, mixed precision or "
                         "activation checkpointing, and evaluate under torch.no_grad()",
    [PART_TEMPORARIES] = "use a smaller batch, or do the largest operation in pieces; for the "
                         "optimizer's, pass foreach=False or fused=True",
    [PART_WORKSPACES] = "use fewer streams, or lower CUBLAS_WORKSPACE_CONFIG",
    [PART_OTHER] = "make the largest of these smaller, or keep it on the host",
};

static void add_fix(const struct ledger *ledger, struct finding *finding, struct texts *texts) {
    finding->fix = "make the largest of these smaller, or work through the data in pieces";
    if (!ledger->has_parts)
        return;
    enum ledger_part most = 0;
    for (enum ledger_part part = 0; part < PART_LIMIT; part++)
        most = ledger->parts[part] > ledger->parts[most] ? part : most;
    finding->evidence = text_format(texts, "%s; %.0f%% of what is alive is %s", finding->evidence,
                                    100 * ledger->parts[most] / ledger->lines[LINE_POOL_IN_USE],
                                    PART_NAMES[most].label);
    finding->fix = FIXES[most];
}

static struct finding live_at(const struct summary *run, enum moment moment, uint32_t device,
                              struct contribution request, struct texts *texts) {
    struct finding finding = steady_finding(device, 0);
    struct contribution *parts = NULL;
    if (request.site)
        arrput(parts, request);
    FOR_EACH (block, snapshot_at(run, device, moment)->blocks)
        if (counts_as_allocated(block->account))
            arrput(parts, ((struct contribution){
                              &run->sites[block->site], (int64_t)block->bytes, {NAN, NAN}}));
    FOR_EACH (part, parts)
        finding.bytes += part->bytes;
    finding.shares = shares_of(run, parts, false, texts);
    arrfree(parts);
    return finding;
}

// A leak and a large step end in the same message; so do compiles, which then get the blame.
static void explain_moment(struct finding finding, struct report *report) {
    finding.summary = LEAK_OR_STEP;
    finding.confidence = "medium";
    finding.fix = "if it failed in its first steps, use a smaller batch or model. If it ran for a "
                  "while first, something grows: record it to see what";
    bool has_recompilation = false;
    FOR_EACH (other, report->findings)
        has_recompilation |= other->recompile.is_coming;
    finding.is_cause = !has_recompilation;
    finding.bytes = has_recompilation || !finding.bytes ? UNKNOWN : finding.bytes;
    arrput(report->findings, finding);
}

static void explain_failure(const struct evidence *evidence, struct report *report) {
    const struct oom *oom = &report->oom;
    struct texts *texts = &report->texts;
    uint32_t stack = evidence->run->failures.last.stack;
    struct site asker = {.key = {.stack = stack, .shown_stack = stack}};
    struct contribution request = {&asker, (int64_t)MIN(oom->requested, INT64_MAX / 2), {NAN, NAN}};
    struct finding finding = live_at(evidence->run, MOMENT_FAILURE, oom->device, request, texts);
    finding.is_cause = true;
    finding.summary = "One step needs more memory than the job can have";
    finding.evidence =
        text_format(texts, "%s alive, and %s more asked for", as_bytes((double)oom->allocated).text,
                    as_bytes((double)oom->requested).text);
    bool is_outsize = oom->requested > (uint64_t)oom->allocated;
    if (trace_lacks(evidence->run->trace, LACK_ALLOCATED) || !oom->requested) {
        finding.evidence = oom_text(oom, texts);
        is_outsize = oom->capacity != UNKNOWN && oom->requested > (uint64_t)oom->capacity;
    }
    if (trace_is_from(evidence->run->trace, SOURCE_MESSAGE)) {
        arrfree(finding.shares);
        arrput(finding.shares, share_at(evidence->run, stack, texts));
        finding.site_label = "asked at";
        if (!is_outsize) {
            explain_moment(finding, report);
            return;
        }
    }
    add_fix(report_ledger(report, oom->device, "failure"), &finding, texts);
    if (is_outsize)
        finding.fix = "the request is larger than all that was alive. Check its shape, or work "
                      "through the data in pieces";
    const char *advice = oom->lacking <= 0 ? settings_advice_add(evidence, &finding, report) : NULL;
    if (advice)
        finding.fix = text_format(texts, "%s. As for the allocator: %s", finding.fix, advice);
    // With few steps before the failure, a fast leak looks the same.
    if (report->steps == UNKNOWN && oom->requested < (uint64_t)oom->allocated)
        finding.confidence = "medium";
    if (!is_outsize && report->steps < FEW_STEPS &&
        (double)evidence->run->older_bytes > OLDER_SHARE * (double)oom->allocated) {
        finding.summary = LEAK_OR_STEP;
        finding.confidence = "medium";
        finding.fix =
            text_format(texts,
                        "much of this is older than the recording. If those lines do not make "
                        "weights or optimizer state, they leak. Otherwise %s",
                        finding.fix);
    }
    arrput(report->findings, finding);
}

static void warn_if_nearly_full(const struct summary *run, const struct device_summary *device,
                                struct report *report) {
    double room = (double)device->capacity - (double)MAX(device->outside, 0);
    const struct ledger *ledger = report_ledger(report, device->id, "peak");
    if (device->capacity == UNKNOWN || !ledger || grown_bytes(report, device->id) > 0 ||
        (double)device->peak_allocated < NEARLY_FULL_SHARE * room)
        return;
    struct finding finding =
        live_at(run, MOMENT_PEAK, device->id, (struct contribution){0}, &report->texts);
    finding.summary = "The peak comes close to filling the card";
    finding.evidence =
        text_format(&report->texts, "%s alive at the peak, of %s that the job can have",
                    as_bytes((double)device->peak_allocated).text, as_bytes(fmax(room, 0)).text);
    add_fix(ledger, &finding, &report->texts);
    if (finding.shares)
        arrput(report->findings, finding);
}

void diagnose_peak(const struct evidence *evidence, struct report *report) {
    enum culprit culprit = post_mortem_blame(evidence->run, report).culprit;
    if (culprit == CULPRIT_PEAK)
        explain_failure(evidence, report);
    for (ptrdiff_t i = 0; i < arrlen(report->devices) && culprit == CULPRIT_NONE; i++)
        warn_if_nearly_full(evidence->run, &report->devices[i], report);
}
