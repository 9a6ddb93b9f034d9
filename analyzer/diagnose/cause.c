#include "analyzer/diagnose/cause.h"

#include "analyzer/diagnose/advice/changes.h"
#include "analyzer/diagnose/evidence/post_mortem.h"
#include "analyzer/diagnose/kinds/host_memory.h"

// From this share of the card on, growth is out of the ordinary.
#define GUILTY_GROWTH_SHARE 0.02

static bool is_kind(const struct finding *finding, const char *kind) {
    return strcmp(finding->kind, kind) == 0;
}

static double grown_bytes(const struct finding *findings, uint32_t device) {
    double bytes = 0;
    FOR_EACH (finding, findings)
        if (finding->is_growth && !finding->is_on_host && finding->device == device)
            bytes += (double)MAX(finding->bytes, 0);
    return bytes;
}

static bool is_growth_to_blame(const struct evidence *evidence, const struct finding *found) {
    const struct oom *oom = &evidence->facts->oom;
    double grown = grown_bytes(found, oom->device);
    double capacity = capacity_at_failure(evidence->run, oom);
    if (grown <= 0)
        return false;
    if (!capacity)
        return grown >= (double)oom->requested || evidence->replays[REPLAY_WITHOUT_GROWTH].fits;
    return grown >= GUILTY_GROWTH_SHARE * capacity &&
           (grown >= (double)oom->lacking || evidence->replays[REPLAY_WITHOUT_GROWTH].fits);
}

// Growth on the host that has a line is the cause, if it is much of what the job had there.
static struct finding *cause_on_host(const struct summary *run, struct finding *found) {
    uint64_t held =
        MIN(run->host.samples->resident, run->host.refused_bytes ? run->final.pinned : UINT64_MAX);
    struct finding *cause = NULL;
    FOR_EACH (finding, found)
        if ((finding->is_on_host || run->is_on_cpu) && finding->is_growth &&
            4 * finding->bytes >= (int64_t)held && (!cause || finding->bytes > cause->bytes))
            cause = finding;
    return cause;
}

// The largest thing that is out of the ordinary, and without which the request would have fitted.
// A pass that has never been through may need far more than that request, so there a suspect must
// outweigh the pass. What the job does comes before the state that it leaves the cache in.
static struct finding *likeliest_suspect(const struct evidence *evidence, struct finding *found) {
    const struct pass_facts *pass = &evidence->pass;
    bool is_explained = pass->has_unused_graph || pass->outsize || evidence->open_graph.bytes;
    FOR_EACH (finding, found)
        is_explained |= finding->would_have_fitted && finding->standing != STANDING_SUSPECT;
    struct finding *cause = NULL;
    FOR_EACH (finding, found) {
        bool is_outweighed = finding->standing == STANDING_SUSPECT && !pass->has_come_before &&
                             finding->bytes < (int64_t)pass->bytes && pass->forward_bytes;
        if (finding->would_have_fitted && !is_outweighed &&
            !(is_explained && is_kind(finding, "fragmentation")) &&
            (!cause || finding->bytes > cause->bytes))
            cause = finding;
    }
    return cause;
}

static int in_order(const void *left, const void *right) {
    const struct finding *a = left;
    const struct finding *b = right;
    // A cache that grows beside a leak is its symptom. Growth of an unknown size comes before what
    // keeps nothing.
    int by_symptom = ORDER(is_kind(a, "fragmentation"), is_kind(b, "fragmentation"));
    int by_growth = ORDER(MAX(b->bytes, 0), MAX(a->bytes, 0)) ?: ORDER(b->is_growth, a->is_growth);
    int by_time_lost = ORDER(fmax(b->recompile.seconds, 0), fmax(a->recompile.seconds, 0));
    int by_line = ORDER(a->shares[0].place.line, b->shares[0].place.line);
    return ORDER(b->is_cause, a->is_cause) ?: ORDER(a->is_on_host, b->is_on_host) ?: by_symptom ?: by_growth ?: by_time_lost ?: by_line;
}

struct finding *findings_in_order(const struct evidence *evidence, struct finding *found) {
    bool is_growth = evidence->facts->has_oom && is_growth_to_blame(evidence, found);
    struct finding *cause = host_ran_out(evidence->run, evidence->facts)
                                ? cause_on_host(evidence->run, found)
                            : is_growth ? NULL
                                        : likeliest_suspect(evidence, found);
    struct finding *kept = NULL;
    FOR_EACH (finding, found) {
        bool stands =
            finding->standing == STANDING_ALWAYS ||
            (finding->standing == STANDING_WARNING && grown_bytes(found, finding->device) <= 0) ||
            (finding->standing == STANDING_SUSPECT &&
             (finding == cause || (!cause && !is_growth && is_kind(finding, "other-process")))) ||
            (finding->standing == STANDING_LAST_RESORT && !cause && !is_growth);
        finding->is_cause |= finding == cause || finding->standing == STANDING_LAST_RESORT;
        if (stands)
            arrput(kept, *finding);
        else
            finding_deinit(finding);
    }
    arrfree(found);
    SORT(kept, in_order);
    return kept;
}

// A replay ends where the job did, so it gives the peak only if the job had got that far before.
static struct change_advice release_of(const struct evidence *evidence,
                                       const struct finding *finding) {
    struct change_advice change = unmeasured_change("release", finding->fix, finding->bytes);
    struct replay replay =
        evidence->replays[finding->is_growth ? REPLAY_WITHOUT_GROWTH : REPLAY_WITHOUT_UNUSED];
    change.phase = finding->where.phase && strcmp(finding->where.phase, "evaluation") == 0
                       ? "evaluation"
                       : NULL;
    if (replay.peak_allocated && (!evidence->facts->has_oom || evidence->pass.has_come_before)) {
        change.peak_allocated = (int64_t)replay.peak_allocated;
        change.fits = replay.fits;
    }
    return change;
}

struct change_advice *changes_in_order(const struct evidence *evidence,
                                       const struct finding *findings, struct texts *texts) {
    bool is_growth_first = findings && findings->is_growth;
    // Beside a leak, any other change would only put the failure off. `simulate` goes on to
    // them where that leak is not all.
    struct change_advice *changes =
        is_growth_first && !(evidence->run->contents.is_simulation &&
                             !evidence->replays[REPLAY_WITHOUT_GROWTH].fits)
            ? NULL
            : changes_that_apply(evidence, texts);
    bool has_release[2] = {false};
    ptrdiff_t promising = 0;
    while (promising < arrlen(changes) && change_is_promising(evidence, &changes[promising]))
        promising++;
    FOR_EACH (finding, findings) {
        ptrdiff_t at = finding == findings ? 0 : MIN(promising, arrlen(changes));
        if (is_kind(finding, "fragmentation") && finding->fix) {
            for (ptrdiff_t i = arrlen(changes); i-- > 0;)
                if (strcmp(changes[i].change, "allocator") == 0)
                    arrdel(changes, i);
            struct change_advice change =
                unmeasured_change("allocator", finding->fix, finding->bytes);
            FOR_EACH (setting, finding->settings) {
                change.fits = setting->is_advised ? 1 : change.fits;
                change.peak_allocated = setting->is_advised ? evidence->facts->need.peak_allocated
                                                            : change.peak_allocated;
            }
            at = MIN(at, arrlen(changes));
            arrins(changes, at, change);
            promising++;
        } else if ((is_kind(finding, "retained") || is_kind(finding, "unused")) &&
                   finding->bytes > 0 && !has_release[finding->is_growth]) {
            has_release[finding->is_growth] = true;
            struct change_advice change = release_of(evidence, finding);
            arrins(changes, at, change);
            promising++;
        }
    }
    return changes;
}
