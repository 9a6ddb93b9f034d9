// Enough is cached, but in pieces that no request can use.
#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/pieces.h"
#include "analyzer/diagnose/evidence/post_mortem.h"
#include "analyzer/diagnose/evidence/tensors.h"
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
static bool name_streams(const struct evidence *evidence, struct finding *finding,
                         struct findings *found) {
    const struct summary *run = evidence->run;
    const struct snapshot *snapshot =
        snapshot_at(run, finding->device, evidence->facts->has_oom ? MOMENT_FAILURE : MOMENT_END);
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
    struct texts *texts = found->texts;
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
                const char *remedy, struct findings *found) {
    struct texts *texts = found->texts;
    finding.shares = pieces.shares;
    if (!finding.shares)
        arrput(finding.shares, share_at(evidence->run, 0, texts));
    if (name_streams(evidence, &finding, found)) {
        arrput(found->all, finding);
        return;
    }
    const char *advice = settings_advice_add(evidence, &finding, found);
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
    arrput(found->all, finding);
}

static void explain_failure(const struct evidence *evidence, struct findings *found) {
    const struct oom *oom = &evidence->facts->oom;
    double capacity = capacity_at_failure(evidence->run, oom);
    double idle = idle_foreign_bytes(evidence->run, oom);
    double bytes = (double)oom->cached - idle;
    if (!capacity || oom->call || (double)oom->lacking + idle > 0 ||
        bytes < FRAGMENTED_SHARE * capacity)
        return;
    struct pieces pieces = pieces_of(
        evidence->run, snapshot_at(evidence->run, oom->device, MOMENT_FAILURE), found->texts);
    struct finding finding = suspect_finding(oom->device, bytes);
    finding.summary = "Enough memory is cached, but in no piece large enough";
    finding.site_label = "pinned by";
    finding.evidence = text_format(found->texts, "%s cached, and %s asked for", BYTES(bytes),
                                   BYTES(oom->requested));
    if (pieces.pin_count)
        finding.evidence = text_format(
            found->texts, "%s; %s block%s of %s in all keep%s %s from being given back",
            finding.evidence, as_count(pieces.pin_count).text, plural(pieces.pin_count),
            BYTES(pieces.pin_bytes), pieces.pin_count == 1 ? "s" : "", BYTES(pieces.pinned_bytes));
    add(evidence, finding, pieces,
        "make the blocks that live long before the large ones that come and go", found);
}

static void warn_of_waste(const struct evidence *evidence, const struct device_summary *device,
                          struct findings *found) {
    struct rate rate = evidence->growth.reserved_rate;
    uint64_t retries = evidence->run->failures.retries;
    int64_t waste = device->peak_reserved - device->peak_allocated;
    const struct snapshot *end = snapshot_at(evidence->run, device->id, MOMENT_END);
    bool is_growing = rate.per_step > 0 || rate.per_second > 0;
    // The segments that compiles or an unseen pool keep are theirs.
    FOR_EACH (recompilation, evidence->growth.recompilations)
        if (recompilation->rises || recompilation->compiles->kept_segments)
            return;
    if (evidence->hidden)
        return;
    if (!end || (!is_growing && retries < LEAST_RETRIES) ||
        !is_wasteful((uint64_t)device->peak_reserved, (uint64_t)device->peak_allocated))
        return;
    struct finding finding = steady_finding(device->id, (double)waste);
    finding.summary =
        "The pool keeps taking new segments, since no cached piece fits the next request";
    finding.site_label = "taken for";
    finding.rate = is_growing ? rate : finding.rate;
    finding.evidence = text_format(found->texts, "%s reserved at the peak, for at most %s in use",
                                   BYTES(device->peak_reserved), BYTES(device->peak_allocated));
    add(evidence, finding, pieces_of(evidence->run, end, found->texts),
        "allocate the largest size once, and use a slice of it", found);
}

// Graphs that share a pool reuse its segments, but only those that are large enough.
static void warn_of_graph_pools(const struct evidence *evidence, const struct idle_pool *pool,
                                struct findings *found) {
    const struct summary *run = evidence->run;
    if (strcmp(pool->name, GRAPH_POOLS) != 0 || evidence->growth.recompilations ||
        !is_wasteful((uint64_t)pool->bytes, run->devices[pool->device].peak_allocated))
        return;
    struct contribution *parts = NULL;
    uint64_t largest = 0;
    size_t records = 0;
    FOR_EACH (block, snapshot_at(run, pool->device, MOMENT_END)->blocks) {
        if (block->account != ACCOUNT_SEGMENT || !block->is_captured)
            continue;
        arrput(parts, ((struct contribution){
                          &run->sites[block->site], (int64_t)block->bytes, {NAN, NAN}}));
        records += block->bytes > largest;
        largest = MAX(largest, block->bytes);
    }
    struct finding finding = steady_finding(pool->device, (double)pool->bytes);
    finding.summary = "Most of what is reserved lies idle in the private pools of CUDA graphs";
    finding.site_label = "taken for";
    finding.shares = shares_of(run, parts, false, found->texts);
    finding.evidence =
        text_format(found->texts, "captures took %s segments of %s in all, for at most %s in use",
                    as_count(arrlenu(parts)).text, BYTES(pool->reserved),
                    BYTES(run->devices[pool->device].peak_allocated));
    finding.fix = records > LEAST_RISES
                      ? "capture the largest graph first, and give them all one pool: each capture "
                        "here needed larger segments than any before it"
                      : "give the graphs one pool, with torch.cuda.graph_pool_handle(), and "
                        "capture the largest first";
    arrput(found->all, finding);
    arrfree(parts);
}

void diagnose_fragmentation(const struct evidence *evidence, struct findings *found) {
    if (evidence->facts->has_oom) {
        explain_failure(evidence, found);
        return;
    }
    FOR_EACH (pool, evidence->facts->idle_pools)
        warn_of_graph_pools(evidence, pool, found);
    for (ptrdiff_t i = 0; i < arrlen(evidence->facts->devices); i++)
        warn_of_waste(evidence, &evidence->facts->devices[i], found);
}
