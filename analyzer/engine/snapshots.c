// A peak is known only afterwards, and so is a block's role, so taking a snapshot copies no blocks.
// A block that was alive at one is kept as it dies, and let go once no snapshot needs it.
#include "analyzer/engine/state.h"

#define LEAST_BLOCKS_TO_SIFT 4096

struct snapshot device_now(const struct engine *engine, uint32_t device, uint64_t time_ns) {
    return (struct snapshot){true,
                             engine->now.tick,
                             time_ns,
                             engine->devices[device].call,
                             engine->devices[device].pass_tick,
                             engine->memory.devices[device],
                             engine->run.devices[device].outside,
                             engine->devices[device].overhead,
                             NULL};
}

struct snapshot take_snapshot(struct engine *engine, uint32_t device, uint64_t time_ns) {
    engine->last_snapshot_tick = engine->now.tick;
    return device_now(engine, device, time_ns);
}

static void take_for(struct engine *engine, struct arrival arrival, uint64_t time_ns) {
    for (uint32_t device = 0; device < engine->device_count; device++)
        arrput(engine->requested, ((struct requested_snapshot){
                                      arrival, device, take_snapshot(engine, device, time_ns)}));
}

// After a fold, the steps that it hid count too.
static bool has_reached(struct engine *engine, struct requested_moment request,
                        const struct event *event) {
    const struct loops *loops = &engine->loops;
    if (!request.is_step)
        return event->time_ns > request.time_ns;
    bool is_news = loops->folds.all && (loops->step_tick == engine->now.tick ||
                                        engine->last_fold_tick + 2 >= engine->now.tick);
    return is_news && loops_leader_steps(loops) >= request.step;
}

void take_requested_snapshots(struct engine *engine, const struct event *event) {
    struct summary *run = &engine->run;
    const struct requested_moment *requests = engine->now.requests;
    FOR_EACH (arrival, engine->now.arrivals) {
        if (engine->loops.folds.all)
            break;
        take_for(engine, *arrival, event->time_ns);
        run->have_come[arrival->request] |= arrival->candidate == engine->loops.leader.candidate;
    }
    CLEAR(engine->now.arrivals);
    for (size_t i = 0; i < arrlenu(requests); i++) {
        if (run->have_come[i] || !has_reached(engine, requests[i], event))
            continue;
        run->have_come[i] = true;
        take_for(engine,
                 (struct arrival){requests[i].is_step ? engine->loops.leader.candidate : NULL, i},
                 requests[i].is_step ? event->time_ns : requests[i].time_ns);
    }
}

static int by_value(const void *a, const void *b) {
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static uint64_t *snapshot_ticks(const struct engine *engine) {
    uint64_t *ticks = NULL;
    for (const struct device_state *device = engine->devices;
         device < engine->devices + engine->device_count; device++) {
        for (size_t moment = 0; moment < MOMENT_REQUESTED; moment++)
            arrput(ticks, device->moments[moment].tick);
        arrput(ticks, device->earlier_peak.tick);
        FOR_EACH (sample, device->samples)
            arrput(ticks, sample->tick);
    }
    FOR_EACH (each, engine->requested)
        arrput(ticks, each->snapshot.tick);
    arrput(ticks, UINT64_MAX);
    SORT(ticks, by_value);
    return ticks;
}

static void sift(struct engine *engine) {
    uint64_t *ticks = snapshot_ticks(engine);
    const uint64_t *next =
        ticks; // the first at or after a block's death, and they are in that order
    size_t kept = 0;
    FOR_EACH (block, engine->dead) {
        while (*next < block->died_tick)
            next++;
        if (next > ticks && next[-1] >= block->born_tick)
            engine->dead[kept++] = *block;
    }
    arrsetlen(engine->dead, kept);
    engine->dead_to_sift = 2 * kept + arrlenu(ticks) + LEAST_BLOCKS_TO_SIFT;
    arrfree(ticks);
}

void keep_for_snapshots(struct engine *engine, const struct block *dead) {
    if (dead->born_tick > engine->last_snapshot_tick)
        return;
    arrput(engine->dead, *dead);
    if (arrlenu(engine->dead) >= engine->dead_to_sift)
        sift(engine);
}
