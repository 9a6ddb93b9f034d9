#include "analyzer/diagnose/evidence/post_mortem.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/pieces.h"
#include "analyzer/diagnose/evidence/whereabouts.h"
#include "analyzer/predict/allocator/pool_model.h"

// A pool may ask the driver for this much more than it was asked for.
#define MOST_ROUNDING_BYTES (20 * MIB)

#define BYTES(value) as_bytes((double)(value)).text

static const struct snapshot *at_failure(const struct summary *run, const struct oom *oom) {
    return snapshot_at(run, oom->device, MOMENT_FAILURE);
}

bool failure_is_capped(const struct summary *run, const struct oom *oom) {
    return oom->requested && at_failure(run, oom)->overhead.is_read &&
           (uint64_t)oom->free > MOST_ROUNDING_BYTES &&
           (uint64_t)oom->free - MOST_ROUNDING_BYTES >= oom->requested;
}

static const char *about_the_cache(const struct summary *run, const struct oom *oom,
                                   const struct pieces *pieces, struct texts *texts) {
    if (!oom->cached)
        return "";
    const char *text = text_format(texts, " The pool had %s cached", BYTES(oom->cached));
    if (oom->lacking > 0 || !pieces->count || failure_is_capped(run, oom))
        return text_format(texts, "%s.", text);
    if (pieces->largest_bytes >= oom->requested && oom->requested <= LARGEST_SMALL_BYTES &&
        run->failures.last.origin == ORIGIN_POOL)
        return text_format(
            texts, "%s, but serves requests of up to 1 MiB only from segments of their own.", text);
    if (pieces->largest_bytes >= oom->requested)
        return text_format(texts,
                           "%s, but kept its large pieces for another stream, a CUDA graph or "
                           "another framework.",
                           text);
    return text_format(texts,
                       "%s, but in %s pieces, the largest %s. It cannot give a segment back while "
                       "one block in it is alive.",
                       text, as_count(pieces->count).text, BYTES(pieces->largest_bytes));
}

static const char *explain(const struct summary *run, const struct oom *oom,
                           const struct pieces *pieces, struct texts *texts) {
    if (oom->call)
        return text_format(texts,
                           "the driver needed memory of its own, outside any pool: to load a "
                           "kernel, or for a context, a stream or a graph. %s had left it %s.",
                           oom->cached + oom->allocated > oom->outside
                               ? "The job's blocks and their cache"
                               : "What else is on the card",
                           oom->free == UNKNOWN ? "too little" : BYTES(oom->free));
    if (!oom->requested)
        return "the input does not say how much was needed.";
    const char *text = text_format(texts, "%s was needed in one piece", BYTES(oom->requested));
    if (oom->free != UNKNOWN)
        text = text_format(texts, "%s, and the card had %s free", text, BYTES(oom->free));
    if (oom->free != UNKNOWN && (uint64_t)oom->free >= oom->requested &&
        oom->free < (int64_t)PAGE_BYTES)
        text = text_format(texts, "%s: less than one of the driver's pages of %s", text,
                           BYTES(PAGE_BYTES));
    text = text_format(texts, "%s.%s", text, about_the_cache(run, oom, pieces, texts));
    const char *limit_fix = framework_of(run->failures.last.framework)->limit_fix;
    if (failure_is_capped(run, oom) && limit_fix)
        return text_format(texts, "%s So the pool's own limit refused it: %s.", text, limit_fix);
    if (failure_is_capped(run, oom))
        return text_format(
            texts, "%s So a limit set in the job refused it, not the card%s.", text,
            trace_is_from(run->trace, SOURCE_MESSAGE)
                ? "; or the host's memory ran out, or another process let go just then"
                : "");
    if (oom->lacking > 0 && oom->cached && oom->free != UNKNOWN)
        return text_format(texts,
                           "%s With none of that wasted %s would still be lacking, so no "
                           "setting of the allocator helps.",
                           text, BYTES(oom->lacking));
    return text;
}

void post_mortem_add(const struct summary *run, const struct failure *failure,
                     struct report *report) {
    const struct ledger *ledger = report_ledger(report, failure->device, "failure");
    if (!ledger)
        return;
    uint64_t capacity = run->trace->devices[failure->device].total_bytes;
    uint64_t allocated = usage_allocated(&snapshot_at(run, failure->device, MOMENT_FAILURE)->usage);
    uint64_t reserved = usage_reserved(&snapshot_at(run, failure->device, MOMENT_FAILURE)->usage);
    double used = ledger->lines[LINE_USED];
    struct oom *oom = &report->oom;
    report->has_oom = true;
    *oom = (struct oom){
        .device = failure->device,
        .requested = failure->bytes,
        .place = place_of(run, failure->stack, &report->texts),
        .where = whereabouts_of(run, failure->stack, failure->layer, &report->texts),
        .call = failure->call
                    ? text_format(&report->texts, "%s", run->trace->strings[failure->call])
                    : NULL,
        .capacity = capacity ? (int64_t)capacity : UNKNOWN,
        .allocated = (int64_t)allocated,
        .cached = (int64_t)(reserved - allocated),
        .outside = isnan(used) ? UNKNOWN : llround(fmax(used - (double)reserved, 0)),
        .free = isnan(ledger->lines[LINE_FREE]) ? UNKNOWN : llround(ledger->lines[LINE_FREE]),
    };
    int64_t room = oom->free != UNKNOWN ? oom->free : (int64_t)(capacity - MIN(capacity, reserved));
    oom->lacking = (int64_t)MIN(oom->requested, INT64_MAX / 2) - room - oom->cached;

    struct pieces pieces = pieces_of(run, at_failure(run, oom), &report->texts);
    oom->largest_piece = pieces.count ? (int64_t)pieces.largest_bytes : UNKNOWN;
    oom->explanation = explain(run, oom, &pieces, &report->texts);
    if (oom->lacking <= 0 &&
        (double)oom->cached >= FRAGMENTED_SHARE * (double)MAX(capacity, reserved))
        oom->pins = pieces.shares;
    else
        arrfree(pieces.shares);
}

double capacity_at_failure(const struct summary *run, const struct oom *oom) {
    if ((!oom->requested && !oom->call) || trace_lacks(run->trace, LACK_ALLOCATED) ||
        failure_is_capped(run, oom))
        return 0;
    return oom->capacity != UNKNOWN ? (double)oom->capacity
           : oom->free != UNKNOWN   ? (double)(oom->allocated + oom->cached + oom->free)
                                    : 0;
}

double idle_foreign_bytes(const struct summary *run, const struct oom *oom) {
    const uint64_t *bytes = at_failure(run, oom)->usage.bytes;
    if (run->failures.last.origin == ORIGIN_OTHER_POOL || run->failures.last.is_segment)
        return 0;
    return fmax(0, (double)bytes[ACCOUNT_OTHER_SEGMENT] - (double)bytes[ACCOUNT_OTHER_POOL]);
}
