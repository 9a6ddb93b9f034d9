#include "analyzer/diagnose/kinds/diagnoses.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/whereabouts.h"
#include "analyzer/report/places.h"

// Growth seen to rise this often, with nothing lost from the trace, leaves little doubt.
#define RISES_FOR_HIGH_CONFIDENCE 10

static const struct diagnosis {
    const char *kind;
    void (*run)(const struct evidence *evidence, struct findings *found);
} DIAGNOSES[] = {
    {"retained", diagnose_retained},
    {"library-state", diagnose_library_state},
    {"recompile", diagnose_recompile},
    {"pool-growth", diagnose_pool_growth},
    {"other-process", diagnose_other_process},
    {"fixed-overhead", diagnose_fixed_overhead},
    {"fragmentation", diagnose_fragmentation},
    {"unused", diagnose_unused},
    {"peak", diagnose_peak},
    {"host-memory", diagnose_host_memory},
};

struct finding *diagnose(const struct evidence *evidence, struct texts *texts) {
    struct finding *all = NULL;
    for (size_t i = 0; i < COUNT_OF(DIAGNOSES); i++) {
        struct findings found = {NULL, texts};
        DIAGNOSES[i].run(evidence, &found);
        FOR_EACH (finding, found.all) {
            finding->kind = DIAGNOSES[i].kind;
            arrput(all, *finding);
        }
        arrfree(found.all);
    }
    whereabouts_add(evidence->run, all, texts);
    return all;
}

struct finding steady_finding(uint32_t device, double bytes) {
    return (struct finding){.device = device,
                            .bytes = llround(bytes),
                            .rate = {NAN, NAN},
                            .since_step = UNKNOWN,
                            .confidence = "high"};
}

struct finding suspect_finding(uint32_t device, double bytes) {
    struct finding finding = steady_finding(device, bytes);
    finding.standing = STANDING_SUSPECT;
    finding.would_have_fitted = true;
    return finding;
}

struct finding growth_finding(const struct group *group, double unit_bytes, struct texts *texts) {
    const struct loop *loop = group->loop;
    struct finding finding = {.device = rising_site(loop, group->rises)->key.device,
                              .is_growth = true,
                              .is_on_host = is_pinned(rising_site(loop, group->rises)->key.origin)};
    struct contribution *parts = NULL;
    uint64_t first_tick = UINT64_MAX;
    uint32_t rises = 0;
    FOR_EACH (rise, group->rises) {
        struct contribution part = {
            rising_site(loop, rise),
            isnan(unit_bytes) ? 0 : (int64_t)((double)rise->amount * unit_bytes),
            {rise->rate.per_step * unit_bytes, rise->rate.per_second * unit_bytes}};
        arrput(parts, part);
        finding.bytes += part.bytes;
        finding.rate.per_step += part.rate.per_step;
        finding.rate.per_second += part.rate.per_second;
        first_tick = MIN(first_tick, rise->trend.first.tick);
        rises = MAX(rises, rise->trend.rises);
    }
    finding.shares = shares_of(loop->run, parts, true, texts);
    arrfree(parts);
    if (isnan(unit_bytes)) {
        finding.bytes = UNKNOWN;
        FOR_EACH (share, finding.shares)
            share->bytes = UNKNOWN;
    }
    finding.since_step = loop_has_steps(loop) && !loop->first_work
                             ? (int64_t)MAX(loop_step_at(loop, first_tick), 1)
                             : UNKNOWN;
    finding.confidence =
        !summary_is_partial(loop->run) && rises >= RISES_FOR_HIGH_CONFIDENCE ? "high" : "medium";
    return finding;
}
