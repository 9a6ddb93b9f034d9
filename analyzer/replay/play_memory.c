#include "analyzer/replay/player.h"
#include "analyzer/support/containers.h"

// Pools take no less than this from the driver at a time.
#define LARGE_BLOCK_BYTES (2 * MIB)
// A block whose highest address in use rose in this many steps is being handed out in pieces.
#define ADVANCES_OF_A_POOL 3

// PyTorch runs the backward pass on threads with no Python frames, while the caller of backward()
// waits. Their blocks are put down to that call, or else to the last Python line seen.
static uint32_t borrow_stack(struct player *player, const struct event *event) {
    const struct site *site = &player->replay->sites[event->stack];
    if (site->has_python) {
        player->last_python_stack = (uint32_t)event->stack;
        if (site->in_autograd) {
            player->backward_stack = (uint32_t)event->stack;
            player->backward_thread = event->thread;
        } else if (event->thread == player->backward_thread) {
            player->backward_stack = 0;
        }
    }
    if (site->has_python || site->is_users)
        return (uint32_t)event->stack;
    return player->backward_stack ?: player->last_python_stack ?: (uint32_t)event->stack;
}

uint32_t player_find_maker(struct player *player, const struct event *event, uint32_t stack) {
    struct maker_key key = {
        .stack = (uint32_t)event->stack,
        .shown_stack = stack,
        .device = (uint8_t)event->device,
        .makes = event->kind != EVENT_OBJECT_CREATE ? MAKES_BLOCKS : (uint8_t)event->object,
        .origin = (uint8_t)event->origin,
    };
    // A leak through a graph that is compiled anew each step would otherwise have a maker a block.
    const struct site *site = &player->replay->sites[event->stack];
    if (site->generated_entry && !site->library_entry)
        key.stack = key.shown_stack = site->generated_entry;
    return makers_find(&player->replay->makers, key);
}

static bool has_outlived(const struct player *player, uint64_t born_step) {
    return player->steps.steps >= born_step + STEPS_TO_OUTLIVE;
}

static void note_block_at_end(struct replay *replay, const struct block *block) {
    if (is_segment(block))
        compiles_add_segment(&replay->compiles, block->birth, block->bytes);
    if (block->account == ACCOUNT_DIRECT && block->bytes >= LARGE_BLOCK_BYTES)
        arrput(replay->large_blocks,
               ((struct large_block){
                   block->bytes, block->born_step, block->born_ns, block->compiles_before,
                   block->maker, block->advances >= ADVANCES_OF_A_POOL && !block->is_used_whole}));
}

static void take_stock(struct player *player, struct block *block, bool is_birth) {
    struct replay *replay = player->replay;
    struct device_history *device = &replay->devices[block->device];
    overhead_follow_block(&device->overhead, &player->pages, block, is_birth);
    device->last_use_step = MAX(device->last_use_step, MAX(block->born_step, block->last_use_step));
    if (is_birth) {
        inventories_add_birth(&replay->inventories, block);
    } else if (player->takes_inventories) {
        bool has_steps = replay_has_steps(replay);
        enum lifetime lifetime = !has_steps                               ? LIFETIME_UNKNOWN
                                 : has_outlived(player, block->born_step) ? LIFETIME_STEPS
                                                                          : LIFETIME_ONE_STEP;
        inventories_add_death(&replay->inventories, block,
                              roles_judge(&player->roles, block->upbringing, lifetime), lifetime);
    }
}

static void on_block(void *context, struct block *block, bool is_birth) {
    struct player *player = context;
    struct replay *replay = player->replay;
    const struct observer *observer = replay->inventories.wishes.observer;
    if (observer && observer->on_block && !player->is_torn_down)
        observer->on_block(observer->context, replay, block, is_birth, player->time_ns);
    take_stock(player, block, is_birth);
    if (!is_birth && player->is_torn_down)
        note_block_at_end(replay, block);
    if (!is_allocated(block) && block->account != ACCOUNT_FRAMEWORK_LIBRARY)
        return;
    if (is_allocated(block) && !player->is_read && !player->books.is_moving)
        ++*(is_birth ? &replay->counts.allocations : &replay->counts.frees);
    if (!player->is_torn_down)
        makers_change(&replay->makers, block->maker, block->bytes, is_birth);
    if (!is_birth && has_outlived(player, block->born_step)) {
        uses_add_survivor(&replay->uses, block);
        compiles_add_survivor(&replay->compiles, block->maker, block->birth);
    }
}

static void destroy_object(struct player *player, struct object *object) {
    struct replay *replay = player->replay;
    if (object->key.type == OBJECT_CONTEXT)
        replay->devices[replay->makers.all[object->maker].key.device].live_contexts--;
    if (!player->is_torn_down)
        makers_change(&replay->makers, object->maker, 1, false);
    if (has_outlived(player, object->born_step))
        compiles_add_survivor(&replay->compiles, object->maker, object->birth);
    (void)hmdel(player->objects, object->key);
}

static void follow_object(struct player *player, const struct event *event, uint32_t stack) {
    struct object_key key = {event->handle, event->object};
    struct object *old = hmgetp_null(player->objects, key);
    if (old)
        destroy_object(player, old);
    if (event->kind == EVENT_OBJECT_DESTROY) {
        for (ptrdiff_t i = hmlen(player->objects); event->object == OBJECT_CONTEXT && i-- > 0;)
            if (player->objects[i].context == event->handle)
                destroy_object(player, &player->objects[i]);
        return;
    }
    struct object object = {
        key, event->context, player_find_maker(player, event, stack), player->steps.steps,
        compiles_birth(&player->replay->compiles, event, stack, player_position(player))};
    hmputs(player->objects, object);
    if (!player->is_torn_down)
        makers_change(&player->replay->makers, object.maker, 1, true);
    if (event->object == OBJECT_CONTEXT) {
        struct device_history *device = &player->replay->devices[event->device];
        device->live_contexts++;
        device->context_stack = device->had_context ? device->context_stack : stack;
        device->had_context = true;
    }
}

static void update_totals(struct player *player, uint64_t time_ns) {
    struct replay *replay = player->replay;
    if (player->is_torn_down)
        return;
    struct totals now = {0};
    uint64_t sampled = 0;
    for (size_t i = 0; i < player->books.device_count; i++) {
        const struct device_books *books = &player->books.devices[i];
        struct device_history *device = &replay->devices[i];
        if (device_allocated(books) > device->peak_allocated)
            player_mark(player, (uint32_t)i, MOMENT_PEAK, time_ns);
        device->peak_allocated = MAX(device->peak_allocated, device_allocated(books));
        device->peak_reserved = MAX(device->peak_reserved, device_reserved(books));
        device->peak_in_torch_segments =
            MAX(device->peak_in_torch_segments, books->bytes[ACCOUNT_SEGMENT]);
        now.allocated += device_allocated(books);
        now.reserved += device_reserved(books);
        now.framework_library += books->bytes[ACCOUNT_FRAMEWORK_LIBRARY];
        now.pinned += books->bytes[ACCOUNT_PINNED];
        sampled += books->bytes[ACCOUNT_SAMPLED];
    }
    replay->peak = (struct totals){MAX(replay->peak.allocated, now.allocated),
                                   MAX(replay->peak.reserved, now.reserved),
                                   MAX(replay->peak.framework_library, now.framework_library),
                                   MAX(replay->peak.pinned, now.pinned)};
    replay->final = now;
    series_set(&replay->allocated, &replay->makers.windows, now.allocated);
    series_set(&replay->reserved, &replay->makers.windows, now.reserved);
    if (replay->has_pool_samples)
        series_set(&replay->sampled, &replay->makers.windows, sampled);
}

static void follow_failures(struct player *player, const struct event *event, uint32_t stack) {
    struct replay *replay = player->replay;
    if (player->is_torn_down || (!replay->failures.is_pending && event->kind != EVENT_FAILURE))
        return;
    struct failure now = {event->bytes,   stack,         (uint32_t)event->device,
                          event->segment, event->origin, player->steps.steps,
                          player->work,   player->index, player->books.devices[event->device]};
    if (failures_apply(&replay->failures, event, &now, replay_has_steps(replay)))
        player_mark(player, now.device, MOMENT_FAILURE, event->time_ns);
}

// Fills in what the tracer could not know of a block. False if it is none of a device's, or lies
// inside a block that is counted already.
static bool place_block(struct player *player, struct event *event) {
    const struct pool_survey *pools = &player->survey->pools;
    const struct site *site = &player->replay->sites[event->stack];
    if (event->origin == ORIGIN_OTHER_POOL) {
        const struct block *outer = books_find_outer(&player->books, event->address);
        event->device = outer ? outer->device : event->device;
        return outer ? outer->account != ACCOUNT_SEGMENT : !player->has_driver_calls;
    }
    bool is_sampled_pools = pools->has_samples && site->in_pool && !site->library_entry;
    if (!event->segment && (pools->makes_segments[event->stack] || is_sampled_pools))
        event->segment = SEGMENT_OTHER;
    return true;
}

static void allocate(struct player *player, struct event event, uint32_t stack) {
    struct replay *replay = player->replay;
    if (!place_block(player, &event))
        return;
    struct block block = {
        .born_step = player->steps.steps,
        .born_ns = event.time_ns,
        .compiles_before = replay->compiles.count,
        .birth = compiles_birth(&replay->compiles, &event, stack, player_position(player)),
        .maker = player_find_maker(player, &event, stack),
        .upbringing = roles_birth(&player->roles, &event, &replay->sites[event.stack]),
    };
    const struct site *site = &replay->sites[event.stack];
    replay->has_tensors |= block.upbringing.birthplace > BORN_BEFORE;
    replay->has_optimizer |= site->in_optimizer;
    player->has_called_layer |= site->module_entry && !site->in_loading;
    replay->makers.all[block.maker].only_loads = site->in_loading && !player->has_called_layer;
    books_apply(&player->books, &event, site, &block);
}

// It is no work of the job's, and its stack says nothing of where the job is.
static void add_older_block(struct player *player, struct event event) {
    uint64_t allocations = player->replay->counts.allocations;
    allocate(player, event, (uint32_t)event.stack);
    player->replay->counts.allocations = allocations;
    player->replay->older_bytes += event.segment ? 0 : event.bytes;
    update_totals(player, event.time_ns);
}

void play_memory(struct player *player, const struct event *event) {
    struct replay *replay = player->replay;
    if (event->kind == EVENT_PRESENT) {
        add_older_block(player, *event);
        return;
    }
    uint32_t stack = borrow_stack(player, event);
    follow_failures(player, event, stack);
    roles_follow(&player->roles, event, &replay->sites[event->stack]);
    uses_apply(&replay->uses, &player->books, event, player->steps.steps);
    if (event->kind == EVENT_ALLOC)
        allocate(player, *event, stack);
    else
        books_apply(&player->books, event, &replay->sites[event->stack], NULL);

    if (event->kind == EVENT_OBJECT_CREATE || event->kind == EVENT_OBJECT_DESTROY)
        follow_object(player, event, stack);
    if (event->kind == EVENT_DEVICE_SAMPLE || event->kind == EVENT_PROCESS_SAMPLE ||
        event->kind == EVENT_READING || event->kind == EVENT_DEVICE_FREE)
        play_sample(player, event);
    else if (event->kind != EVENT_LAUNCH)
        update_totals(player, event->time_ns);
}

void play_pool_sizes(struct player *player, uint64_t time_ns) {
    while (pool_sizes_advance(&player->survey->pool_sizes, time_ns, &player->books))
        update_totals(player, time_ns);
}

void play_memory_begin(struct player *player) {
    player->books.on_change = on_block;
    player->books.context = player;
}

void play_memory_end(struct player *player) {
    roles_end(&player->roles);
    books_deinit(&player->books);
    pages_deinit(&player->pages);
    while (hmlen(player->objects))
        destroy_object(player, &player->objects[hmlen(player->objects) - 1]);
    hmfree(player->objects);
}
