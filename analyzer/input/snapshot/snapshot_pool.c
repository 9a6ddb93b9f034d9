#include "analyzer/input/snapshot/snapshot_pool.h"

#include "analyzer/base/containers.h"

// From PyTorch's caching allocator: it rounds requests, and leaves a large block whole unless more
// than this would be left over.
#define ROUNDING_BYTES 512
#define LEAST_SPLIT_BYTES MIB
#define MOST_OVERSIZE_BYTES (20 * MIB)

// A snapshot has no threads. What has no Python frames is taken to be the backward pass's.
enum {
    THREAD_PYTHON = 1,
    THREAD_BACKWARD
};

struct last_alloc {
    uint64_t key;
    size_t value; // an index in the history
};

static void clear(struct live_set *set) {
    EACH_RANGE (range, set, 0, UINT64_MAX)
        live_set_remove(set, range);
}

void snapshot_pool_forget_end(struct snapshot_pool *pool) {
    hmfree(pool->final_blocks);
    clear(&pool->segments);
    clear(&pool->mappings);
}

void snapshot_pool_deinit(struct snapshot_pool *pool) {
    snapshot_pool_forget_end(pool);
    hmfree(pool->last_allocs);
    live_set_deinit(&pool->segments);
    live_set_deinit(&pool->mappings);
    live_set_deinit(&pool->blocks);
}

static void emit(struct snapshot_pool *pool, struct event event) {
    event.time_ns = pool->time_ns;
    event.device = pool->device;
    event.thread = event.stack ? THREAD_PYTHON : pool->snapshot->has_python ? THREAD_BACKWARD : 0;
    builder_event(pool->snapshot->builder, &event);
}

// How a change to the segments is told: as a kind of event from a stack, or not at all.
struct telling {
    bool is_told;
    enum event_kind kind;
    uint32_t stack;
};

static void tell_segment(struct snapshot_pool *pool, const struct live_set *set, uint64_t address,
                         uint64_t bytes, struct telling telling) {
    bool is_mapping = set == &pool->mappings;
    emit(pool, (struct event){.kind = telling.kind,
                              .stack = telling.stack,
                              .origin = is_mapping ? ORIGIN_VIRTUAL : ORIGIN_PLAIN,
                              .segment = SEGMENT_TORCH,
                              .address = address,
                              .bytes = bytes});
    if (is_mapping)
        emit(pool, (struct event){.kind = telling.kind == EVENT_FREE ? EVENT_UNMAP : EVENT_MAP,
                                  .address = address,
                                  .bytes = bytes,
                                  .handle = address});
}

static void put_segment(struct snapshot_pool *pool, struct live_set *set, uint64_t address,
                        uint64_t bytes, struct telling telling) {
    live_set_add(set, address, bytes, NULL);
    if (telling.is_told)
        tell_segment(pool, set, address, bytes, telling);
}

// An expandable segment can lose any of its pages, so what is on either side is put back.
static void change_segments(struct snapshot_pool *pool, struct live_set *set, uint64_t address,
                            uint64_t bytes, bool is_gain, struct telling telling) {
    if (!bytes || bytes > TRACE_MAX_BYTES || address > UINT64_MAX - TRACE_MAX_BYTES)
        return;
    for (struct range *range; (range = live_set_first(set, address, bytes));) {
        struct range old = *range;
        live_set_remove(set, range);
        if (telling.is_told)
            tell_segment(pool, set, old.address, old.bytes,
                         (struct telling){true, EVENT_FREE, telling.stack});
        if (old.address < address)
            put_segment(pool, set, old.address, address - old.address, telling);
        if (old.address + old.bytes > address + bytes)
            put_segment(pool, set, address + bytes, old.address + old.bytes - address - bytes,
                        telling);
    }
    if (is_gain)
        put_segment(pool, set, address, bytes, telling);
}

static void apply_to_segments(struct snapshot_pool *pool, const struct history_entry *entry,
                              bool is_undone, struct telling telling) {
    bool is_gain = entry->action == ACTION_SEGMENT_ALLOC || entry->action == ACTION_SEGMENT_MAP;
    change_segments(pool, entry->action >= ACTION_SEGMENT_MAP ? &pool->mappings : &pool->segments,
                    entry->address, entry->bytes, is_gain != is_undone, telling);
}

static bool is_about_segments(enum action action) {
    return action >= ACTION_SEGMENT_ALLOC && action <= ACTION_SEGMENT_UNMAP;
}

void snapshot_pool_add_segment(struct snapshot_pool *pool, pickled segment) {
    const struct pickle *pickle = &pool->snapshot->pickle;
    bool is_expandable = pickle_number(pickle, pickle_get(pickle, segment, "is_expandable"));
    change_segments(pool, is_expandable ? &pool->mappings : &pool->segments,
                    pickle_number(pickle, pickle_get(pickle, segment, "address")),
                    pickle_number(pickle, pickle_get(pickle, segment, "total_size")), true,
                    (struct telling){0});
    snapshot_blocks(pool->snapshot, segment, &pool->final_blocks);
}

// A history gives only the size that was asked for. The block is that rounded up, and with it
// whatever was too little to split off before the next block or the segment's end.
static uint64_t block_bytes(struct snapshot_pool *pool, uint64_t address, uint64_t requested) {
    uint64_t bytes = (requested + ROUNDING_BYTES - 1) / ROUNDING_BYTES * ROUNDING_BYTES;
    struct range *segment = bytes > MIB ? live_set_find(&pool->segments, address) : NULL;
    if (!segment || segment->address + segment->bytes - address <= bytes)
        return bytes;
    bool is_oversize = pool->max_split_bytes && bytes >= pool->max_split_bytes;
    uint64_t most_spare = is_oversize ? MOST_OVERSIZE_BYTES : LEAST_SPLIT_BYTES;
    uint64_t spare = MIN(segment->address + segment->bytes - address - bytes, most_spare + 1);
    const struct range *next = live_set_first(&pool->blocks, address + bytes, spare);
    if (next)
        spare = next->address > address + bytes ? next->address - address - bytes : 0;
    return bytes + (spare <= most_spare ? spare : 0);
}

static void add_block(struct snapshot_pool *pool, enum event_kind kind, struct final_block block) {
    block.bytes = block.bytes ?: block_bytes(pool, block.key, block.requested);
    if (block.key > UINT64_MAX - 2 * TRACE_MAX_BYTES)
        return;
    for (struct range *range; (range = live_set_add(&pool->blocks, block.key, block.bytes, NULL));)
        live_set_remove(&pool->blocks, range);
    pool->older_bytes += kind == EVENT_PRESENT ? block.bytes : 0;
    emit(pool, (struct event){.kind = kind,
                              .stack = snapshot_stack(pool->snapshot, block.frames),
                              .origin = ORIGIN_POOL,
                              .address = block.key,
                              .bytes = block.bytes,
                              .spare_bytes = block.bytes - block.requested,
                              .stream = block.stream});
}

// Goes through the history from its end. Whatever is live after that is older than the history.
static struct final_block *undo_history(struct snapshot_pool *pool) {
    struct final_block *live = NULL;
    for (ptrdiff_t i = 0; i < hmlen(pool->final_blocks); i++)
        hmputs(live, pool->final_blocks[i]);
    for (size_t i = pool->history.count; i-- > 0;) {
        struct history_entry entry = snapshot_entry(pool->snapshot, pool->history.items[i]);
        if (entry.action == ACTION_ALLOC) {
            const struct final_block *block = hmgetp_null(live, entry.address);
            if (block && block->bytes)
                hmput(pool->last_allocs, entry.address, i);
            (void)hmdel(live, entry.address);
        } else if (entry.action == ACTION_FREE) {
            hmputs(live, ((struct final_block){entry.address, 0, entry.bytes, entry.stream, 0}));
        } else if (is_about_segments(entry.action)) {
            apply_to_segments(pool, &entry, true, (struct telling){0});
        }
    }
    return live;
}

static int highest_first(const void *a, const void *b) {
    return ORDER(((const struct final_block *)b)->key, ((const struct final_block *)a)->key);
}

void snapshot_pool_begin(struct snapshot_pool *pool) {
    struct final_block *live = undo_history(pool);
    struct live_set *sets[] = {&pool->segments, &pool->mappings};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        EACH_RANGE (range, sets[i], 0, UINT64_MAX)
            tell_segment(pool, sets[i], range->address, range->bytes,
                         (struct telling){true, EVENT_PRESENT, 0});
    if (live)
        qsort(live, hmlenu(live), sizeof *live, highest_first);
    for (ptrdiff_t i = 0; i < hmlen(live); i++)
        add_block(pool, EVENT_PRESENT, live[i]);
    hmfree(live);
}

static void allocate(struct snapshot_pool *pool, const struct history_entry *entry) {
    struct final_block block = {entry->address, 0, entry->bytes, entry->stream, entry->frames};
    const struct last_alloc *last = hmgetp_null(pool->last_allocs, entry->address);
    if (last && last->value == pool->next) {
        const struct final_block *final = hmgetp(pool->final_blocks, entry->address);
        block.bytes = MAX(final->bytes, entry->bytes);
        if (!pickle_list(&pool->snapshot->pickle, block.frames).count)
            block.frames = final->frames;
    }
    add_block(pool, EVENT_ALLOC, block);
}

// A block stops counting as allocated when its free is requested, as in PyTorch's own figures.
static void release(struct snapshot_pool *pool, const struct history_entry *entry) {
    struct range *range = live_set_find(&pool->blocks, entry->address);
    if (!range || range->address != entry->address)
        return;
    live_set_remove(&pool->blocks, range);
    emit(pool, (struct event){.kind = EVENT_FREE,
                              .stack = snapshot_stack(pool->snapshot, entry->frames),
                              .origin = ORIGIN_POOL,
                              .address = entry->address});
}

void snapshot_pool_play(struct snapshot_pool *pool, const struct history_entry *entry) {
    if (entry->action == ACTION_ALLOC) {
        allocate(pool, entry);
    } else if (entry->action == ACTION_FREE || entry->action == ACTION_FREE_COMPLETED) {
        release(pool, entry);
    } else if (is_about_segments(entry->action)) {
        uint32_t stack = snapshot_stack(pool->snapshot, entry->frames);
        apply_to_segments(pool, entry, false, (struct telling){true, EVENT_ALLOC, stack});
    } else if (entry->action == ACTION_OOM) {
        emit(pool, (struct event){.kind = EVENT_DEVICE_FREE, .free_bytes = entry->device_free});
        emit(pool, (struct event){.kind = EVENT_FAILURE,
                                  .stack = snapshot_stack(pool->snapshot, entry->frames),
                                  .origin = ORIGIN_POOL,
                                  .bytes = entry->bytes,
                                  .stream = entry->stream});
    }
    pool->next++;
}
