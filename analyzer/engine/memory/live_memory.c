#include "analyzer/engine/memory/live_memory.h"

// Arrays and virtual memory are known by handle, and their handles could coincide.
struct handle_key {
    uint64_t handle;
    uint64_t is_array;
};

struct handle_entry {
    struct handle_key key;
    struct live_block *block;
    uint64_t retains;
};

enum account account_for(const struct event *event, const struct stack_info *stack) {
    if (is_in_pool(event->origin))
        return event->origin == ORIGIN_POOL ? ACCOUNT_POOL : ACCOUNT_OTHER_POOL;
    if (is_pinned(event->origin))
        return ACCOUNT_PINNED;
    if (event->origin == ORIGIN_IMPORTED)
        return ACCOUNT_IMPORTED;
    if (event->segment)
        return event->segment == SEGMENT_TORCH ? ACCOUNT_SEGMENT : ACCOUNT_OTHER_SEGMENT;
    if (event->origin == ORIGIN_STREAM_ORDERED)
        return ACCOUNT_STREAM_ORDERED;
    return is_framework_library(stack) ? ACCOUNT_FRAMEWORK_LIBRARY : ACCOUNT_DIRECT;
}

static void count(struct live_memory *memory, struct live_block *live, enum block_change change) {
    const struct block *block = &live->block;
    struct usage *usage = &memory->devices[block->device];
    bool is_gain = change == BLOCK_MADE || change == BLOCK_ENTERING;
    uint64_t bytes = is_gain ? block->bytes : -block->bytes;
    uint64_t *total = &usage->bytes[block->account];
    // A pool's own word can have lowered the total of its segments.
    *total += is_gain ? bytes : -MIN(*total, block->bytes);
    if (block->account == ACCOUNT_SEGMENT)
        memory->own_segment_bytes[block->device] += bytes;
    else if (block->account == ACCOUNT_DIRECT && live->is_librarys)
        usage->library_bytes += bytes;
    memory->changed_devices |= 1ULL << block->device;
    memory->on_change(memory->context, live, change);
}

static void release(struct live_memory *memory, struct live_block *block) {
    if (--block->references)
        return;
    count(memory, block, BLOCK_FREED);
    arrput(memory->unused, block);
}

static void remove_range(struct live_memory *memory, struct live_set *set, struct range *range) {
    live_set_remove(set, range);
    release(memory, block_in(range));
}

static void clear_ranges(struct live_memory *memory, struct live_set *set, uint64_t address,
                         uint64_t bytes) {
    EACH_RANGE (range, set, address, MAX(bytes, 1))
        remove_range(memory, set, range);
}

static void add_range(struct live_memory *memory, struct live_set *set, uint64_t address,
                      uint64_t bytes, struct live_block *block) {
    block->references++;
    for (struct range *old; (old = live_set_add(set, address, bytes, block));
         memory->disagreements++)
        remove_range(memory, set, old);
}

static void remove_handle(struct live_memory *memory, struct handle_entry *entry) {
    struct live_block *block = entry->block;
    (void)hmdel(memory->handles, entry->key);
    release(memory, block);
}

static void add_handle(struct live_memory *memory, struct handle_key key,
                       struct live_block *block) {
    block->references++;
    struct handle_entry *stale = hmgetp_null(memory->handles, key);
    if (stale)
        remove_handle(memory, stale);
    hmputs(memory->handles, ((struct handle_entry){key, block, 0}));
}

static struct live_set *set_for(struct live_memory *memory, uint64_t origin) {
    if (is_in_pool(origin))
        return &memory->inner;
    return origin == ORIGIN_PINNED ? &memory->pinned : &memory->outer;
}

static void move_to_account(struct live_memory *memory, struct live_block *live,
                            enum account account, uint32_t pool) {
    count(memory, live, BLOCK_LEAVING);
    live->block.account = account;
    live->pool = pool;
    count(memory, live, BLOCK_ENTERING);
}

void live_memory_claim(struct live_memory *memory, struct live_block *live, enum account segment,
                       uint32_t pool) {
    if (live && live->block.account != ACCOUNT_SEGMENT && live->block.account != segment)
        move_to_account(memory, live, segment, pool);
}

// The tracer knows a segment by its native stack. Where that failed, its contents give it away.
static void claim_for(struct live_memory *memory, const struct live_block *inner) {
    live_memory_claim(memory, live_memory_find_outer(memory, inner->block.address),
                      inner->block.origin == ORIGIN_POOL ? ACCOUNT_SEGMENT : ACCOUNT_OTHER_SEGMENT,
                      inner->pool);
}

struct live_block *live_memory_new_block(struct live_memory *memory) {
    if (arrlen(memory->unused))
        return arrpop(memory->unused);
    arrput(memory->blocks, resize_memory(NULL, sizeof **memory->blocks));
    return arrlast(memory->blocks);
}

COLD void live_memory_add(struct live_memory *memory, struct live_block *live, uint64_t address) {
    enum origin origin = live->block.origin;
    if (is_in_pool(origin) && live->block.account != ACCOUNT_HOST_POOL)
        claim_for(memory, live);
    if (is_known_by_handle(origin))
        add_handle(memory, (struct handle_key){address, origin == ORIGIN_ARRAY}, live);
    else
        add_range(memory, set_for(memory, origin), address, live->block.bytes, live);
    count(memory, live, BLOCK_MADE);
}

// A free is recorded before its result is known, so one that matches nothing is simply wrong.
COLD void live_memory_free(struct live_memory *memory, const struct event *event) {
    if (is_known_by_handle(event->origin)) {
        struct handle_key key = {event->address, event->origin == ORIGIN_ARRAY};
        struct handle_entry *entry = hmgetp_null(memory->handles, key);
        if (entry && !entry->retains--)
            remove_handle(memory, entry);
        return;
    }
    struct live_set *set = set_for(memory, event->origin);
    struct range *range = live_set_find(set, event->address);
    if (!range || range->address != event->address ||
        (is_in_pool(event->origin) && block_in(range)->block.origin != event->origin))
        return;
    // A pool may give a segment back without a word about what was in it.
    if (block_in(range)->block.account == ACCOUNT_OTHER_SEGMENT)
        clear_ranges(memory, &memory->inner, range->address, range->bytes);
    remove_range(memory, set, range);
}

// Moves the pools' blocks in a range off the card, or back. Returns the last that moved, or NULL.
static struct live_block *set_unmapped(struct live_memory *memory, const struct event *event,
                                       bool is_unmapped) {
    struct live_block *moved = NULL;
    EACH_RANGE (range, &memory->inner, event->address, event->bytes) {
        const struct block *block = &block_in(range)->block;
        if ((block->account == ACCOUNT_UNMAPPED) == is_unmapped ||
            block->account == ACCOUNT_HOST_POOL)
            continue;
        moved = block_in(range);
        enum account mapped = block->origin == ORIGIN_POOL ? ACCOUNT_POOL : ACCOUNT_OTHER_POOL;
        move_to_account(memory, moved, is_unmapped ? ACCOUNT_UNMAPPED : mapped, moved->pool);
        memory->has_unmapped_blocks |= is_unmapped;
    }
    return moved;
}

// An allocator can give a segment's pages back while its pool still counts them, and later map new
// ones at the same address, as vLLM's does to sleep and wake.
static void unmap(struct live_memory *memory, const struct event *event) {
    const struct live_block *outer = live_memory_find_outer(memory, event->address);
    if (outer && outer->block.account == ACCOUNT_SEGMENT)
        live_set_add(&memory->unmapped_segments, event->address, event->bytes, NULL);
    set_unmapped(memory, event, true);
    clear_ranges(memory, &memory->outer, event->address, event->bytes);
}

// Another process's memory has no handle here, and is left out.
static void map(struct live_memory *memory, const struct event *event) {
    struct handle_entry *entry =
        hmgetp_null(memory->handles, ((struct handle_key){event->handle, 0}));
    if (!entry)
        return;
    struct live_block *mapped = entry->block;
    mapped->block.address = event->address;
    add_range(memory, &memory->outer, event->address, event->bytes, mapped);
    struct range *old = live_set_first(&memory->unmapped_segments, event->address, event->bytes);
    if (old)
        live_set_remove(&memory->unmapped_segments, old);
    const struct live_block *woken = set_unmapped(memory, event, false);
    bool is_torchs =
        woken ? woken->block.origin == ORIGIN_POOL : old && memory->has_unmapped_blocks;
    if (woken || is_torchs)
        live_memory_claim(memory, mapped, is_torchs ? ACCOUNT_SEGMENT : ACCOUNT_OTHER_SEGMENT,
                          woken ? woken->pool : 0);
}

static void retain(struct live_memory *memory, const struct event *event) {
    struct handle_key key = {event->handle, 0};
    struct handle_entry *entry = hmgetp_null(memory->handles, key);
    struct live_block *mapped = live_memory_find_outer(memory, event->address);
    if (entry)
        entry->retains++;
    else if (mapped)
        add_handle(memory, key, mapped);
}

static void release_context(struct live_memory *memory, uint64_t context) {
    struct live_set *sets[] = {&memory->inner, &memory->outer, &memory->pinned};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        EACH_RANGE (range, sets[i], 0, UINT64_MAX) {
            if (block_in(range)->context != context)
                continue;
            if (is_segment(&block_in(range)->block))
                clear_ranges(memory, &memory->inner, range->address, range->bytes);
            remove_range(memory, sets[i], range);
        }
    }
    for (ptrdiff_t i = hmlen(memory->handles); i-- > 0;)
        if (memory->handles[i].block->context == context)
            remove_handle(memory, &memory->handles[i]);
}

// The pool's word for what it has reserved is final: without CUPTI it is all there is. But it does
// not know of pages that were unmapped under it.
static void check_totals(struct live_memory *memory, const struct event *event) {
    uint64_t *bytes = memory->devices[event->device].bytes;
    memory->disagreements += bytes[ACCOUNT_POOL] + bytes[ACCOUNT_UNMAPPED] != event->bytes;
    bytes[ACCOUNT_SEGMENT] = memory->has_unmapped_blocks ? memory->own_segment_bytes[event->device]
                                                         : event->reserved_bytes;
    memory->changed_devices |= 1ULL << event->device;
}

static void empty_heap(struct live_memory *memory, const struct event *event) {
    const struct live_block *outer = live_memory_find_outer(memory, event->address);
    if (outer && outer->block.account == ACCOUNT_OTHER_SEGMENT)
        clear_ranges(memory, &memory->inner, event->address, event->bytes);
}

void live_memory_apply(struct live_memory *memory, const struct event *event) {
    if (event->kind == EVENT_MAP)
        map(memory, event);
    else if (event->kind == EVENT_UNMAP)
        unmap(memory, event);
    else if (event->kind == EVENT_RETAIN)
        retain(memory, event);
    else if (event->kind == EVENT_POOL_TOTALS)
        check_totals(memory, event);
    else if (event->kind == EVENT_POOL_HEAP)
        empty_heap(memory, event);
    else if (event->kind == EVENT_OBJECT_DESTROY && event->object == OBJECT_CONTEXT &&
             event->handle)
        release_context(memory, event->handle);
}

void live_memory_deinit(struct live_memory *memory) {
    live_set_deinit(&memory->unmapped_segments);
    live_set_deinit(&memory->inner);
    live_set_deinit(&memory->outer);
    live_set_deinit(&memory->pinned);
    hmfree(memory->handles);
    FOR_EACH (block, memory->blocks)
        free(*block);
    arrfree(memory->blocks);
    arrfree(memory->unused);
}
