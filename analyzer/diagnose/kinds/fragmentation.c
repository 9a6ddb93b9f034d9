// Enough is cached, but in pieces that no request can use.
#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/pieces.h"
#include "analyzer/diagnose/evidence/post_mortem.h"
#include "analyzer/diagnose/kinds/settings_advice.h"
#include "analyzer/predict/allocator/trials.h"

#define LEAST_RETRIES 3

#define BYTES(value) as_bytes((double)(value)).text

static bool has_advice(const struct finding *finding) {
    FOR_EACH (outcome, finding->settings)
        if (outcome->is_advised)
            return true;
    return false;
}

// A pool keeps each stream's cache apart. Says whether most of the cache is with other streams than
// the one that has most.
static bool name_streams(const struct summary *run, struct finding *finding,
                         struct report *report) {
    const struct snapshot *snapshot =
        snapshot_at(run, finding->device, report->has_oom ? MOMENT_FAILURE : MOMENT_END);
    struct {
        uint64_t key;
        int64_t value;
    } *cached = NULL;
    FOR_EACH (block, snapshot->blocks)
        if (block->account == ACCOUNT_SEGMENT || block->account == ACCOUNT_POOL)
            ROW_OF(cached, block->stream)->value +=
                is_segment(block) ? (int64_t)block->bytes : -(int64_t)block->bytes;
    int64_t all = 0;
    int64_t most = 0;
    size_t streams = hmlenu(cached);
    for (size_t i = 0; i < streams; i++) {
        all += cached[i].value;
        most = MAX(most, cached[i].value);
    }
    hmfree(cached);
    if (2 * most >= all)
        return false;
    struct texts *texts = &report->texts;
    finding->summary =
        text_format(texts, "The pool's cache is split among %s streams, and none can use another's",
                    as_count(streams).text);
    finding->evidence = text_format(texts, "%s; about %s is cached for each stream",
                                    finding->evidence, BYTES((double)all / (double)streams));
    finding->fix = "make the stream once, outside the loop, and reuse it: each torch.cuda.Stream() "
                   "is another, with cached blocks of its own";
    // PyTorch makes all its streams when it is first asked for one.
    FOR_EACH (site, run->sites) {
        if (site->key.makes == OBJECT_STREAM &&
            makes_torch_streams(&run->stacks[site->key.stack])) {
            arrins(finding->shares, 0, share_at(run, site->key.shown_stack, texts));
            finding->site_label = "from";
            break;
        }
    }
    return true;
}

static void add(const struct evidence *evidence, struct finding finding, struct pieces pieces,
                const char *remedy, struct report *report) {
    struct texts *texts = &report->texts;
    finding.shares = pieces.shares;
    if (!finding.shares)
        arrput(finding.shares, share_at(evidence->run, 0, texts));
    if (name_streams(evidence->run, &finding, report)) {
        arrput(report->findings, finding);
        return;
    }
    const char *advice = settings_advice_add(evidence, &finding, report);
    if (!advice) {
        finding.confidence = "medium";
        bool is_torchs = evidence->run->devices[finding.device].peak_in_torch_segments &&
                         !recorded_settings(evidence->run, finding.device).is_expandable;
        advice = is_torchs ? "try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True; this run could "
                             "not be replayed to test that"
                           : NULL;
    }
    finding.fix = !advice ? remedy
                          : text_format(texts, "%s. %s %s", advice,
                                        has_advice(&finding) ? "Or" : "So", remedy);
    arrput(report->findings, finding);
}

static void explain_failure(const struct evidence *evidence, double bytes, struct report *report) {
    const struct oom *oom = &report->oom;
    struct pieces pieces = pieces_of(
        evidence->run, snapshot_at(evidence->run, oom->device, MOMENT_FAILURE), &report->texts);
    struct finding finding = steady_finding(oom->device, bytes);
    finding.is_cause = true;
    finding.summary = "Enough memory is cached, but in no piece large enough";
    finding.site_label = "pinned by";
    finding.evidence = text_format(&report->texts, "%s cached, and %s asked for", BYTES(bytes),
                                   BYTES(oom->requested));
    if (pieces.pin_count)
        finding.evidence = text_format(
            &report->texts, "%s; %s block%s of %s in all keep%s %s from being given back",
            finding.evidence, as_count(pieces.pin_count).text, plural(pieces.pin_count),
            BYTES(pieces.pin_bytes), pieces.pin_count == 1 ? "s" : "", BYTES(pieces.pinned_bytes));
    add(evidence, finding, pieces,
        "make the blocks that live long before the large ones that come and go", report);
}

static void warn_of_waste(const struct evidence *evidence, const struct device_summary *device,
                          struct report *report) {
    struct rate rate = evidence->growth.reserved_rate;
    uint64_t retries = evidence->run->failures.retries;
    int64_t waste = device->peak_reserved - device->peak_allocated;
    const struct snapshot *end = snapshot_at(evidence->run, device->id, MOMENT_END);
    bool is_growing = rate.per_step > 0 || rate.per_second > 0;
    // The segments that compiles or an unseen pool keep are theirs.
    FOR_EACH (finding, report->findings)
        if (finding->is_growth &&
            (finding->recompile.engine || strcmp(finding->kind, "pool-growth") == 0))
            return;
    if (!end || (!is_growing && retries < LEAST_RETRIES) || end->usage.bytes[ACCOUNT_SAMPLED] ||
        !is_wasteful((uint64_t)device->peak_reserved, (uint64_t)device->peak_allocated))
        return;
    struct finding finding = steady_finding(device->id, (double)waste);
    finding.summary =
        "The pool keeps taking new segments, since no cached piece fits the next request";
    finding.site_label = "taken for";
    finding.rate = is_growing ? rate : finding.rate;
    finding.evidence = text_format(&report->texts, "%s reserved at the peak, for at most %s in use",
                                   BYTES(device->peak_reserved), BYTES(device->peak_allocated));
    add(evidence, finding, pieces_of(evidence->run, end, &report->texts),
        "allocate the largest size once, and use a slice of it", report);
}

void diagnose_fragmentation(const struct evidence *evidence, struct report *report) {
    struct blame blame = post_mortem_blame(evidence->run, report);
    if (blame.culprit == CULPRIT_FRAGMENTATION)
        explain_failure(evidence, blame.bytes, report);
    for (ptrdiff_t i = 0; i < arrlen(report->devices) && blame.culprit == CULPRIT_NONE; i++)
        warn_of_waste(evidence, &report->devices[i], report);
}
