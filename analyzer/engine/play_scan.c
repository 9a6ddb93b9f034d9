// What the tracer found among Python's objects: layers, the roles of tensors, and their holders.
#include "analyzer/engine/state.h"

static void begin_scan(struct engine *engine, bool is_cut_short) {
    engine->scans++;
    engine->run.has_partial_scan |= is_cut_short;
    engine->earlier_scan_tick = engine->scan_tick;
    engine->scan_tick = engine->now.tick;
    for (size_t id = 0; id < arrlenu(engine->sites) && !is_cut_short; id++) {
        struct site *site = &engine->run.sites[id];
        uint64_t level = engine->teardown.has_begun
                             ? series_at(&site->held, engine->teardown.tick).amount
                             : engine->sites[id].level;
        site->most_at_scan = MAX(site->most_at_scan, level);
    }
}

static struct holder_key key_of(const struct event *event) {
    return (struct holder_key){(uint32_t)event->name, (uint32_t)event->signature,
                               (uint32_t)event->hold};
}

static void add_holder(struct engine *engine, const struct event *event, struct block *block) {
    struct site *site = &engine->run.sites[block->site];
    struct site_holder key = {key_of(event), block->site};
    if (hmgeti(engine->known_holders, key) < 0) {
        hmputs(engine->known_holders,
               ((struct known_holder){.key = key, .index = arrlenu(site->holders)}));
        arrput(site->holders, (struct holder){.key = key.holder});
    }
    struct known_holder *known = hmgetp(engine->known_holders, key);
    if (known->latest.scan != engine->scans)
        known->latest = (struct holding){.scan = engine->scans, .tick = engine->scan_tick};
    known->latest.bytes += block->bytes;
    known->latest.blocks++;
    known->latest.old_bytes += block->born_tick < engine->earlier_scan_tick ? block->bytes : 0;
    known->latest.seen_bytes += MIN(event->bytes ?: block->bytes, block->bytes);
    struct holding *most = &site->holders[known->index].most;
    if (known->latest.bytes >= most->bytes)
        *most = known->latest;
    if (hmgeti(engine->known_paths, key.holder) < 0) {
        arrput(engine->run.holders, key.holder);
        hmput(engine->known_paths, key.holder, arrlenu(engine->run.holders));
    }
    block->holder = (uint32_t)hmget(engine->known_paths, key.holder);
}

static void add_tensor(struct engine *engine, const struct event *event) {
    struct live_block *live = live_memory_find(&engine->memory, event->address)
                                  ?: live_memory_find_pinned(&engine->memory, event->address);
    if (!live)
        return;
    struct block *block = &live->block;
    block->traits |= (uint8_t)event->traits;
    engine->run.has_tensors |= event->role == ROLE_PARAMETER && block->account == ACCOUNT_POOL;
    engine->roles.states_named += event->role == ROLE_OPTIMIZER_STATE;
    if (event->role != ROLE_OTHER) {
        block->role = (uint8_t)event->role;
        block->layer = event->role == ROLE_WORKSPACE ? block->layer : event->instance;
    } else if (event->instance) {
        layers_tie(&engine->run.layers, event->instance, block->layer, block->bytes);
    }
    struct site *site = &engine->run.sites[block->site];
    // Weights that are garbage were not loaded to be used.
    site->was_abandoned |= event->hold & HOLD_GARBAGE;
    if (event->name)
        add_holder(engine, event, block);
}

static void add_graph(struct engine *engine, const struct event *event) {
    struct holder_key key = key_of(event);
    if (hmgeti(engine->known_graphs, key) < 0) {
        hmput(engine->known_graphs, key, arrlenu(engine->run.autograd_graphs));
        arrput(engine->run.autograd_graphs, ((struct autograd_graph){key, event->count, 0}));
    }
    struct autograd_graph *graph = &engine->run.autograd_graphs[hmget(engine->known_graphs, key)];
    graph->most_nodes = MAX(graph->most_nodes, event->count);
}

static void add_optimizer(struct summary *run, const struct event *event) {
    FOR_EACH (known, run->optimizers)
        if (known->name == event->name)
            return;
    arrput(run->optimizers, ((struct optimizer){(uint32_t)event->name, (uint32_t)event->traits}));
}

static void add_layer(struct engine *engine, const struct event *event) {
    layers_add(&engine->run.layers, event);
    note_mode_of_call(engine, event);
}

static void add_shape(struct engine *engine, const struct event *event) {
    struct live_block *live = live_memory_find(&engine->memory, event->address);
    if (live && !live->block.shape)
        live->block.shape = (uint32_t)event->signature;
}

void play_scan(struct engine *engine, const struct event *event) {
    if (event->kind == EVENT_SHAPE)
        add_shape(engine, event);
    else if (event->kind == EVENT_SCAN)
        begin_scan(engine, event->count);
    else if (event->kind == EVENT_LAYER)
        add_layer(engine, event);
    else if (event->kind == EVENT_TENSOR)
        add_tensor(engine, event);
    else if (event->kind == EVENT_OPTIMIZER)
        add_optimizer(&engine->run, event);
    else
        add_graph(engine, event);
}
