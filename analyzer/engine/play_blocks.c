// The births and deaths of blocks and objects, and what they mean for their sites.
#include "analyzer/engine/memory/survivors.h"
#include "analyzer/engine/state.h"

#define BLOCKS_WHOSE_USES_ARE_KEPT 1000

COLD static uint32_t find_or_add_site(struct engine *engine, struct site_key key) {
    if (hmgeti(engine->known_sites, key) >= 0)
        return hmget(engine->known_sites, key);
    uint32_t id = (uint32_t)arrlen(engine->run.sites);
    hmput(engine->known_sites, key, id);
    arrput(engine->run.sites, (struct site){.key = key});
    arrput(engine->sites, (struct site_state){0});
    return id;
}

uint32_t find_site(struct engine *engine, const struct event *event, uint32_t shown_stack) {
    struct site_key key = {
        .stack = (uint32_t)event->stack,
        .shown_stack = shown_stack,
        .device = (uint8_t)event->device,
        .makes = event->kind != EVENT_OBJECT_CREATE ? MAKES_BLOCKS : (uint8_t)event->object,
        .origin = (uint8_t)event->origin,
    };
    // A leak through a graph that is compiled anew each step would otherwise have a site a block.
    const struct stack_info *stack = &engine->run.stacks[event->stack];
    if (stack->generated_entry && !stack->library_entry)
        key.stack = key.shown_stack = stack->generated_entry;
    uint32_t *guess = &engine->stacks[key.shown_stack].site;
    const struct site_key *known = engine->run.sites ? &engine->run.sites[*guess].key : NULL;
    if (!known || known->stack != key.stack || known->shown_stack != key.shown_stack ||
        known->device != key.device || known->makes != key.makes || known->origin != key.origin)
        *guess = find_or_add_site(engine, key);
    return *guess;
}

void change_site(struct engine *engine, uint32_t id, uint64_t amount, bool is_gain) {
    struct site *site = &engine->run.sites[id];
    struct site_state *state = &engine->sites[id];
    state->level += is_gain ? amount : -amount;
    state->count += is_gain ? 1 : -1;
    site->made += is_gain;
    engine_set(engine, &site->held, state->level, state->count);
    if (state->level <= state->peak)
        return;
    if (state->peak_tick < engine->loops.tail_tick)
        site->peak_before_tail = state->peak;
    state->peak = state->level;
    state->peak_tick = engine->now.tick;
}

static bool is_held_by_site(const struct block *block) {
    return is_allocated(block) || block->account == ACCOUNT_FRAMEWORK_LIBRARY ||
           block->account == ACCOUNT_PINNED;
}

COLD void count_survivor(struct engine *engine, const struct live_block *live) {
    if (!is_held_by_site(&live->block) ||
        !loops_has_outlived(&engine->loops, live->block.born_tick))
        return;
    if (engine->survivors_leader != engine->loops.leaders)
        survivors_clear(engine->run.sites);
    engine->survivors_leader = engine->loops.leaders;
    survivors_add(engine->run.sites, live, &engine->compiles, loops_leading_starts(&engine->loops));
}

void note_death(struct engine *engine, const struct live_block *live) {
    if (UNLIKELY(engine->teardown.has_begun)) {
        if (live->block.born_tick <= engine->teardown.tick)
            arrput(engine->teardown.freed, *live);
    } else if (loops_has_outlived(&engine->loops, live->block.born_tick)) {
        count_survivor(engine, live);
    }
}

COLD static void keep_dead(struct engine *engine, const struct live_block *live) {
    struct summary *run = &engine->run;
    struct block dead = live->block;
    dead.role = roles_judge(&engine->roles, live);
    if (run->contents.has_history && is_allocated(&dead) &&
        dead.died_tick >= run->contents.history_from_tick &&
        (!run->is_history_cut || dead.born_tick < engine->history_end_tick))
        arrput(run->history, dead);
    keep_for_snapshots(engine, &dead);
}

HOT void end_life(struct engine *engine, struct live_block *live) {
    struct summary *run = &engine->run;
    struct block *block = &live->block;
    block->died_tick = ++engine->now.tick;
    uint64_t *last_use = &run->devices[block->device].last_use_tick;
    *last_use = MAX(*last_use, MAX(block->born_tick, block->last_use_tick));
    if (block->call && engine->roles.is_in_backward)
        run->calls[block->call - 1].has_backward = true;
    if (block->born_tick <= engine->last_snapshot_tick || run->contents.has_history)
        keep_dead(engine, live);
    if (run->contents.view.has_details &&
        run->sites[block->site].made <= BLOCKS_WHOSE_USES_ARE_KEPT) {
        uses_note(run->sites[block->site].uses, live->block.first_use);
        uses_note(run->sites[block->site].uses, live->last_use);
    }
    note_death(engine, live);
}

HOT void begin_life(struct engine *engine, struct block *block) {
    struct summary *run = &engine->run;
    block->born_tick = ++engine->now.tick;
    if (run->contents.has_history && is_allocated(block) &&
        block->born_tick >= run->contents.history_from_tick &&
        engine->history_births++ == MAX_HISTORY_BLOCKS) {
        run->is_history_cut = true;
        engine->history_end_tick = block->born_tick;
    }
}

// It was never one of the job's own allocations.
static void undo_allocation(struct engine *engine, const struct block *claimed) {
    engine->run.counts.allocations -= engine->run.counts.allocations > 0;
    engine->run.sites[claimed->site].made--;
    take_back_peak(engine, claimed);
}

void on_block_change(void *context, struct live_block *live, enum block_change change) {
    struct engine *engine = context;
    struct block *block = &live->block;
    bool is_gain = change == BLOCK_MADE || change == BLOCK_ENTERING;
    if (is_gain) {
        begin_life(engine, block);
        block->died_tick = 0;
    } else {
        end_life(engine, live);
    }
    if (is_held_by_site(block)) {
        change_site(engine, block->site, block->bytes, is_gain);
        engine->run.sites[block->site].line = live->is_librarys || !is_allocated(block)
                                                  ? LINE_LIBRARIES
                                              : block->account == ACCOUNT_DIRECT ? LINE_DIRECT
                                                                                 : LINE_POOL_IN_USE;
    }
    if (live->pool)
        change_pool(engine, live, is_gain);
    if (change == BLOCK_FREED)
        engine->run.counts.frees += is_allocated(block);
    if (!is_in_pool(block->origin)) {
        uint32_t stack = engine->run.sites[block->site].key.stack;
        overhead_follow_block(&engine->devices[block->device].overhead, &engine->pages, block,
                              is_gain);
        if (change == BLOCK_LEAVING && is_allocated(block))
            undo_allocation(engine, block);
        if (change == BLOCK_ENTERING && block->account == ACCOUNT_OTHER_SEGMENT && stack &&
            (block->origin == ORIGIN_PLAIN || block->origin == ORIGIN_MANAGED))
            engine->stacks[stack].makes_segments = true;
    }
    if (engine->observer.on_block)
        engine->observer.on_block(engine->observer.context, block,
                                  engine->run.sites[block->site].key.stack, engine->now.time_ns);
}

// Fills in what the tracer could not know of a block. False if it is none of a device's, or lies
// inside a block that is counted already.
static bool place_block(struct engine *engine, struct event *event, enum account *account) {
    const struct stack_info *stack = &engine->run.stacks[event->stack];
    if (event->origin != ORIGIN_OTHER_POOL) {
        if (!event->segment && engine->stacks[event->stack].makes_segments)
            event->segment = SEGMENT_OTHER;
        *account = account_for(event, stack);
        if (event->origin == ORIGIN_MANAGED && *account == ACCOUNT_DIRECT &&
            engine->run.contents.is_simulation && !stack->in_pool_library)
            *account = ACCOUNT_MANAGED;
        return true;
    }
    if (event->pool < arrlenu(engine->declared_pools) &&
        engine->declared_pools[event->pool].location == LOCATION_ON_HOST) {
        bool is_hooked = engine->declared_pools[event->pool].kind == POOL_HOOKED;
        *account = is_hooked ? ACCOUNT_OTHER_POOL : ACCOUNT_HOST_POOL;
        engine->run.is_on_cpu |= is_hooked && !engine->has_devices;
        return !is_hooked || !engine->has_devices;
    }
    const struct live_block *outer = live_memory_find_outer(&engine->memory, event->address);
    event->device = outer ? outer->block.device : event->device;
    *account = ACCOUNT_OTHER_POOL;
    return outer ? outer->block.account != ACCOUNT_SEGMENT : !engine->has_driver_calls;
}

HOT void follow_layers(struct engine *engine, const struct block *block) {
    struct site_state *state = &engine->sites[block->site];
    if (block->layer == state->last_layer)
        return;
    state->first_layer = state->first_layer ?: block->layer;
    uint32_t *passes = &engine->run.sites[block->site].passes;
    *passes += state->last_layer && (!*passes || block->layer == state->first_layer);
    state->last_layer = block->layer;
}

// The driver is not told which stream a segment is for, but its first tensor is on that one.
COLD static void follow_segments(struct engine *engine, const struct event *event) {
    engine->has_new_segment = event->segment;
    struct live_block *outer =
        is_in_pool(event->origin) ? live_memory_find_outer(&engine->memory, event->address) : NULL;
    if (outer)
        outer->block.stream = event->stream;
}

HOT struct live_block *make_block(struct engine *engine, const struct event *event,
                                  enum origin origin, enum account account, uint32_t shown_stack) {
    struct summary *run = &engine->run;
    const struct stack_info *stack = &run->stacks[event->stack];
    bool outlives_context = origin == ORIGIN_STREAM_ORDERED || origin == ORIGIN_VIRTUAL ||
                            origin == ORIGIN_VIRTUAL_HOST;
    if (UNLIKELY(engine->has_new_segment || event->segment))
        follow_segments(engine, event);
    struct live_block *live = live_memory_new_block(&engine->memory);
    // Member by member, since clearing it first would take as long again.
    struct block *block = &live->block;
    block->address = is_known_by_handle(origin) ? 0 : event->address;
    block->bytes = event->bytes;
    block->requested_bytes = event->bytes - event->spare_bytes;
    block->stream = event->stream;
    block->layer = event->instance;
    block->made_tick = engine->now.tick;
    block->last_use_tick = 0;
    block->site = find_site(engine, event, shown_stack);
    block->shape = (uint32_t)event->signature;
    block->device = (uint8_t)event->device;
    block->account = account;
    block->origin = origin;
    block->role = ROLE_OTHER;
    block->holder = block->traits = 0;
    block->is_filled_at_once = false;
    block->is_captured = arrlen(engine->graphs.captures);
    follow_layers(engine, block);
    live->references = block->first_use = live->last_use = 0;
    live->pool = find_pool(engine, (uint32_t)event->pool, block->device, account);
    block->communicator = engine->communicator;
    run->sites[block->site].pool = live->pool;
    live->has_other_uses = false;
    live->is_librarys =
        account == ACCOUNT_DIRECT && stack->library_entry && origin != ORIGIN_MANAGED;
    live->context = outlives_context ? 0 : event->context;
    live->compile = compiles_birth(&engine->compiles, event, shown_stack, engine->now.work);
    roles_note_birth(&engine->roles, event, stack, live);
    engine->devices[event->device].has_loaded |=
        live->block.phase == PHASE_LOADING && !event->instance;

    block->call = block->phase == PHASE_FORWARD ? engine->devices[block->device].call : 0;
    run->sites[block->site].largest_bytes =
        MAX(run->sites[block->site].largest_bytes, block->bytes);
    run->has_tensors |= block->phase > PHASE_BEFORE_RECORDING;
    run->has_optimizer |= stack->in_optimizer;
    if (UNLIKELY(!run->first_layer_tick) && stack->module_entry && !stack->in_loading)
        run->first_layer_tick = engine->now.tick;
    run->sites[block->site].only_loads = stack->in_loading && !run->first_layer_tick;
    run->counts.allocations += event->kind == EVENT_ALLOC && counts_as_allocated(account);
    if (account == ACCOUNT_DIRECT) {
        live->born_ns = engine->now.time_ns;
        live->compiles_before = arrlenu(run->compiles.ticks);
        live->reach = (struct reach){0};
        expect_claim(engine, block->device, stack->in_pool_library);
    }
    return live;
}

void play_allocation(struct engine *engine, const struct event *event, uint32_t shown_stack) {
    struct event placed = *event;
    enum account account;
    if (is_pinned(event->origin) && event->bytes >= engine->run.host.refused_bytes)
        engine->run.host.refused_bytes = 0;
    if (place_block(engine, &placed, &account))
        live_memory_add(&engine->memory,
                        make_block(engine, &placed, placed.origin, account, shown_stack),
                        placed.address);
    uint64_t managed = engine->memory.devices[placed.device].bytes[ACCOUNT_MANAGED];
    engine->run.peak_managed_bytes = MAX(engine->run.peak_managed_bytes, managed);
}

HOT void change_tensor(struct engine *engine, const struct live_block *live, bool is_gain) {
    change_site(engine, live->block.site, live->block.bytes, is_gain);
    change_pool(engine, live, is_gain);
    update_for_tensor(engine, live->block.device, is_gain ? live->block.bytes : -live->block.bytes);
}

void play_tensor_allocation(struct engine *engine, const struct event *event,
                            uint32_t shown_stack) {
    struct live_block *live = make_block(engine, event, ORIGIN_POOL, ACCOUNT_POOL, shown_stack);
    if (live_memory_add_tensor(&engine->memory, live)) {
        begin_life(engine, &live->block);
        change_tensor(engine, live, true);
    } else {
        live_memory_add(&engine->memory, live, event->address);
        update_totals(engine);
    }
}

void play_tensor_free(struct engine *engine, const struct event *event) {
    struct live_block *live = live_memory_free_tensor(&engine->memory, event->address);
    if (live) {
        end_life(engine, live);
        change_tensor(engine, live, false);
        engine->run.counts.frees++;
    } else {
        live_memory_free(&engine->memory, event);
        update_totals(engine);
    }
}

static void destroy_object(struct engine *engine, struct object *object) {
    if (object->key.type == OBJECT_CONTEXT)
        engine->devices[object->life.block.device].live_contexts--;
    engine->now.tick++;
    change_site(engine, object->life.block.site, 1, false);
    note_death(engine, &object->life);
    (void)hmdel(engine->objects, object->key);
}

void play_object(struct engine *engine, const struct event *event, uint32_t shown_stack) {
    struct object_key key = {event->handle, event->object};
    struct object *old = hmgetp_null(engine->objects, key);
    if (old)
        destroy_object(engine, old);
    if (event->kind == EVENT_OBJECT_DESTROY) {
        for (ptrdiff_t i = hmlen(engine->objects); event->object == OBJECT_CONTEXT && i-- > 0;)
            if (engine->objects[i].life.context == event->handle)
                destroy_object(engine, &engine->objects[i]);
        return;
    }
    struct live_block life = {
        .block = {.born_tick = ++engine->now.tick,
                  .site = find_site(engine, event, shown_stack),
                  .device = (uint8_t)event->device},
        .context = event->context,
        .compile = compiles_birth(&engine->compiles, event, shown_stack, engine->now.work)};
    hmputs(engine->objects, ((struct object){key, life}));
    change_site(engine, life.block.site, 1, true);
    if (event->object == OBJECT_CONTEXT) {
        struct device_history *device = &engine->run.devices[event->device];
        engine->devices[event->device].live_contexts++;
        device->context_stack = device->had_context ? device->context_stack : shown_stack;
        device->had_context = true;
    }
}
