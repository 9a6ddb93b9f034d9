// A fold's sums: its events that were left out, and the least that each site really held in it.
#include "analyzer/engine/state.h"

static void add_sums(struct engine *engine, const struct event *event) {
    struct summary *run = &engine->run;
    if (event->handle < EVENT_KIND_LIMIT)
        count_events(engine, event->handle, event, event->count);
    if (event->handle == EVENT_ALLOC &&
        counts_as_allocated(account_for(event, &run->stacks[event->stack]))) {
        run->counts.allocations += event->count;
        run->counts.frees += event->count;
    }
    if (!event->bytes || event->origin == ORIGIN_PINNED ||
        (!event->stack && engine->last_python_stack))
        return;
    uint32_t site = find_site(engine, event, (uint32_t)event->stack);
    if (!engine->sites[site].fold_floor)
        arrput(engine->floored_sites, site);
    engine->sites[site].fold_floor += event->bytes;
}

static void apply_floors(struct engine *engine) {
    engine->fixed_tick = engine->now.tick;
    FOR_EACH (id, engine->floored_sites) {
        struct site_state *state = &engine->sites[*id];
        struct series *held = &engine->run.sites[*id].held;
        series_raise(held, engine->last_fold_tick, state->fold_floor);
        state->fold_floor = 0;
    }
    engine->last_fold_tick = ++engine->now.tick;
    FOR_EACH (id, engine->floored_sites)
        engine_set(engine, &engine->run.sites[*id].held, engine->sites[*id].level,
                   engine->sites[*id].count);
    CLEAR(engine->floored_sites);
}

void play_fold(struct engine *engine, const struct event *event) {
    if (event->kind == EVENT_FOLD_SITE) {
        add_sums(engine, event);
    } else if (engine->teardown.is_certain) {
        return;
    } else if (event->kind == EVENT_FOLD_END) {
        apply_floors(engine);
    } else {
        // The floors of one fold meet those of the next.
        if (engine->last_fold_tick + 1 != engine->now.tick)
            engine->last_fold_tick = engine->now.tick;
        engine->fixed_tick = engine->now.tick;
    }
}
