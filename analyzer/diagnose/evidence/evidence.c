#include "analyzer/diagnose/evidence/evidence.h"

#include "analyzer/diagnose/evidence/ending.h"
#include "analyzer/diagnose/evidence/job_facts.h"
#include "analyzer/diagnose/evidence/need.h"
#include "analyzer/diagnose/evidence/tensors.h"

// A job that lived is this close to dying.
#define NEARLY_FULL_SHARE 0.9
// With fewer steps, or without steps this much work, a leak could not have shown itself.
#define STEPS_TO_BE_STABLE 6
#define WORK_TO_BE_STABLE 100

bool is_too_short(const struct evidence *evidence) {
    const struct loop *loop = last_loop(evidence->run);
    return evidence->growth.steps_judged < STEPS_TO_BE_STABLE &&
           (loop_has_steps(loop) || loop->has_only_layers || loop->steps < WORK_TO_BE_STABLE);
}

double room_for_job(const struct device_summary *device) {
    return (double)device->capacity - (double)MAX(device->outside, 0);
}

// An inference server sizes its KV cache to fill the card.
bool is_nearly_full(const struct report *facts, const struct device_summary *device) {
    FOR_EACH (pool, facts->pools)
        if (pool->device == device->id && pool->peak_allocated &&
            strcmp(pool->name, SERVER_POOL_NAMES[SERVER_KV_CACHE]) == 0)
            return false;
    return !facts->has_oom && device->capacity != UNKNOWN &&
           report_ledger(facts, device->id, "peak") &&
           (double)device->peak_allocated >= NEARLY_FULL_SHARE * room_for_job(device);
}

static void forget_growth(struct evidence *evidence) {
    arrfree(evidence->hidden);
    growth_deinit(&evidence->growth);
    evidence->growth.allocated_rate = evidence->growth.reserved_rate = (struct rate){0};
}

static void replay_changes(struct evidence *evidence, int64_t room) {
    evidence->open_graph = open_graph_of(&evidence->model);
    // It looks like a leak, and is none.
    if (evidence->open_graph.bytes) {
        forget_growth(evidence);
        return;
    }
    FOR_EACH (group, evidence->growth.groups)
        FOR_EACH (rise, group->rises)
            evidence->growth_by_site[rise->site] =
                rise_swells(rise) ? SITE_SWELLS : SITE_KEEPS_BLOCKS;
    for (enum replay_change change = 0; change < REPLAY_LIMIT; change++)
        evidence->replays[change] =
            replay_with(&evidence->model, change, evidence->growth_by_site, (uint64_t)MAX(room, 0));
}

struct evidence evidence_gather(const struct summary *run, struct report *facts) {
    struct evidence evidence = {
        .run = run, .facts = facts, .growth_by_site = zeroed_array(arrlenu(run->sites) + 1, 1)};
    for (size_t i = 0; i < run->loop_count; i++)
        growth_find(&run->loops[i], &evidence.growth);
    evidence.hidden = hidden_growth_find(&evidence.growth);
    // What repeats in the few moments that such a job had may as well be its layers.
    if (was_killed(run) && run->loops->source > STEPS_OPTIMIZER && is_too_short(&evidence))
        forget_growth(&evidence);

    const struct device_summary *device = fullest_device(facts);
    bool has_blocks = device && !trace_lacks(run->trace, LACK_ALLOCATED) &&
                      !trace_is_from(run->trace, SOURCE_MESSAGE) &&
                      !trace_is_from(run->trace, SOURCE_SMI);
    bool is_tight = has_blocks && (facts->has_oom || is_nearly_full(facts, device) ||
                                   (double)device->peak_reserved > room_for_job(device));
    bool wants_least = has_blocks && !facts->has_oom && facts->is_simulated &&
                       (is_tight || run->contents.is_simulation);
    bool has_model = (is_tight || wants_least) && step_model_make(run, device->id, &evidence.model);
    facts->need =
        need_of(run, facts, has_model && wants_least ? replay_least_room(&evidence.model) : 0,
                &facts->texts);
    if (has_model && is_tight)
        replay_changes(&evidence, facts->need.room);
    evidence.live =
        has_blocks ? live_tensors_of(run, device->id) : (struct live_tensors){.run = run};
    if (evidence.live.snapshot) {
        evidence.pass = pass_facts_of(&evidence.live);
        tensors_add(&evidence.live, facts);
        facts->job = job_facts_of(&evidence.live, &facts->texts);
    }
    return evidence;
}

void evidence_deinit(struct evidence *evidence) {
    forget_growth(evidence);
    live_tensors_deinit(&evidence->live);
    step_model_deinit(&evidence->model);
    free(evidence->growth_by_site);
}
