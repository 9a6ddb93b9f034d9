#include "analyzer/replay/books.h"

#include "analyzer/support/containers.h"

// Arrays and virtual memory are known by handle, and their handles could coincide.
struct handle_key {
    uint64_t handle;
    uint64_t is_array;
};

struct handle_entry {
    struct handle_key key;
    struct block *block;
    uint64_t retains;
};

static void enter(struct books *books, struct block *block) {
    books->devices[block->device].bytes[block->account] += block->bytes;
    books->own_segment_bytes[block->device] += block->account == ACCOUNT_SEGMENT ? block->bytes : 0;
    books->on_change(books->context, block, true);
}

static void leave(struct books *books, struct block *block) {
    uint64_t *total = &books->devices[block->device].bytes[block->account];
    *total -= MIN(*total, block->bytes);
    books->own_segment_bytes[block->device] -= block->account == ACCOUNT_SEGMENT ? block->bytes : 0;
    books->on_change(books->context, block, false);
}

static void release(struct books *books, struct block *block) {
    if (--block->references)
        return;
    leave(books, block);
    free(block);
}

static void remove_range(struct books *books, struct live_set *set, struct range *range) {
    struct block *block = range->block;
    live_set_remove(set, range);
    release(books, block);
}

static void clear_ranges(struct books *books, struct live_set *set, uint64_t address,
                         uint64_t bytes) {
    for (struct range *range; (range = live_set_find(set, address, bytes));)
        remove_range(books, set, range);
}

static void add_range(struct books *books, struct live_set *set, uint64_t address, uint64_t bytes,
                      struct block *block) {
    block->references++;
    for (struct range *old; (old = live_set_add(set, address, bytes, block));
         books->disagreements++)
        remove_range(books, set, old);
}

static void remove_handle(struct books *books, struct handle_entry *entry) {
    struct block *block = entry->block;
    (void)hmdel(books->handles, entry->key);
    release(books, block);
}

static void add_handle(struct books *books, struct handle_key key, struct block *block) {
    block->references++;
    struct handle_entry *stale = hmgetp_null(books->handles, key);
    if (stale)
        remove_handle(books, stale);
    hmputs(books->handles, ((struct handle_entry){key, block, 0}));
}

static bool is_known_by_handle(uint64_t origin) {
    return origin == ORIGIN_ARRAY || origin == ORIGIN_VIRTUAL || origin == ORIGIN_VIRTUAL_HOST;
}

static bool is_in_pool(uint64_t origin) {
    return origin == ORIGIN_POOL || origin == ORIGIN_OTHER_POOL;
}

static struct live_set *set_for(struct books *books, uint64_t origin) {
    if (is_in_pool(origin))
        return &books->inner;
    return origin == ORIGIN_PINNED ? &books->pinned : &books->outer;
}

enum account account_for(const struct event *event, const struct site *site) {
    if (is_in_pool(event->origin))
        return event->origin == ORIGIN_POOL ? ACCOUNT_POOL : ACCOUNT_OTHER_POOL;
    if (event->origin == ORIGIN_PINNED || event->origin == ORIGIN_VIRTUAL_HOST)
        return ACCOUNT_PINNED;
    if (event->origin == ORIGIN_IMPORTED)
        return ACCOUNT_IMPORTED;
    if (event->segment)
        return event->segment == SEGMENT_TORCH ? ACCOUNT_SEGMENT : ACCOUNT_OTHER_SEGMENT;
    if (event->origin == ORIGIN_STREAM_ORDERED)
        return ACCOUNT_STREAM_ORDERED;
    return is_framework_library(site) ? ACCOUNT_FRAMEWORK_LIBRARY : ACCOUNT_DIRECT;
}

static void move_to_account(struct books *books, struct block *block, enum account account) {
    books->is_moving = is_in_pool(block->origin);
    leave(books, block);
    block->account = account;
    enter(books, block);
    books->is_moving = false;
}

// The tracer knows a segment by its native stack. Where that failed, its contents give it away.
static void claim_as_segment(struct books *books, uint64_t address, enum account account) {
    struct block *outer = books_find_outer(books, address);
    if (!outer || outer->account == ACCOUNT_SEGMENT || outer->account == account)
        return;
    move_to_account(books, outer, account);
}

static void empty_heap(struct books *books, const struct event *event) {
    claim_as_segment(books, event->address, ACCOUNT_OTHER_SEGMENT);
    const struct block *outer = books_find_outer(books, event->address);
    if (outer && outer->account == ACCOUNT_OTHER_SEGMENT)
        clear_ranges(books, &books->inner, event->address, event->bytes);
}

static void allocate(struct books *books, const struct event *event, const struct site *site,
                     const struct block *start) {
    struct block *block = resize_memory(NULL, sizeof *block);
    *block = *start;
    block->address = is_known_by_handle(event->origin) ? 0 : event->address;
    block->bytes = event->bytes;
    block->spare_bytes = event->spare_bytes;
    block->stream = event->stream;
    block->layer = event->instance;
    block->device = (uint8_t)event->device;
    block->origin = (uint8_t)event->origin;
    block->account = account_for(event, site);
    bool outlives_context = event->origin == ORIGIN_STREAM_ORDERED ||
                            event->origin == ORIGIN_VIRTUAL || event->origin == ORIGIN_VIRTUAL_HOST;
    block->context = outlives_context ? 0 : event->context;
    if (is_in_pool(event->origin))
        claim_as_segment(books, event->address,
                         event->origin == ORIGIN_POOL ? ACCOUNT_SEGMENT : ACCOUNT_OTHER_SEGMENT);
    if (is_known_by_handle(event->origin))
        add_handle(books, (struct handle_key){event->address, event->origin == ORIGIN_ARRAY},
                   block);
    else
        add_range(books, set_for(books, event->origin), event->address, event->bytes, block);
    enter(books, block);
}

// A free is recorded before its result is known, so one that matches nothing is simply wrong.
static void free_block(struct books *books, const struct event *event) {
    if (is_known_by_handle(event->origin)) {
        struct handle_key key = {event->address, event->origin == ORIGIN_ARRAY};
        struct handle_entry *entry = hmgetp_null(books->handles, key);
        if (entry && !entry->retains--)
            remove_handle(books, entry);
        return;
    }
    struct live_set *set = set_for(books, event->origin);
    struct range *range = live_set_find(set, event->address, 1);
    if (!range || range->address != event->address ||
        (is_in_pool(event->origin) && range->block->origin != event->origin))
        return;
    // A pool may give a segment back without a word about what was in it.
    if (range->block->account == ACCOUNT_OTHER_SEGMENT)
        clear_ranges(books, &books->inner, range->address, range->bytes);
    remove_range(books, set, range);
}

// Moves the pools' blocks in a range off the card, or back. Returns the account of their segment,
// or ACCOUNT_LIMIT if none moved.
static enum account set_unmapped(struct books *books, const struct event *event, bool is_unmapped) {
    enum account segment = ACCOUNT_LIMIT;
    for (struct range *range = live_set_find_first(&books->inner, event->address, event->bytes);
         range && range->address < event->address + event->bytes; range = live_set_next(range)) {
        struct block *block = range->block;
        if ((block->account == ACCOUNT_UNMAPPED) == is_unmapped)
            continue;
        bool is_torchs = block->origin == ORIGIN_POOL;
        move_to_account(books, block,
                        is_unmapped ? ACCOUNT_UNMAPPED
                        : is_torchs ? ACCOUNT_POOL
                                    : ACCOUNT_OTHER_POOL);
        books->has_unmapped_blocks |= is_unmapped;
        segment = is_torchs ? ACCOUNT_SEGMENT : ACCOUNT_OTHER_SEGMENT;
    }
    return segment;
}

// An allocator can give a segment's pages back while its pool still counts them, and later map new
// ones at the same address, as vLLM's does to sleep and wake.
static void unmap(struct books *books, const struct event *event) {
    const struct block *outer = books_find_outer(books, event->address);
    if (outer && outer->account == ACCOUNT_SEGMENT)
        live_set_add(&books->unmapped_segments, event->address, event->bytes, NULL);
    set_unmapped(books, event, true);
    clear_ranges(books, &books->outer, event->address, event->bytes);
}

static void wake(struct books *books, const struct event *event) {
    struct range *old = live_set_find(&books->unmapped_segments, event->address, event->bytes);
    if (old && books->has_unmapped_blocks)
        claim_as_segment(books, event->address, ACCOUNT_SEGMENT);
    if (old)
        live_set_remove(&books->unmapped_segments, old);
    enum account segment = set_unmapped(books, event, false);
    if (segment != ACCOUNT_LIMIT)
        claim_as_segment(books, event->address, segment);
}

// Another process's memory has no handle here, and is left out.
static void map(struct books *books, const struct event *event) {
    struct handle_entry *entry =
        hmgetp_null(books->handles, ((struct handle_key){event->handle, 0}));
    if (!entry)
        return;
    entry->block->address = event->address;
    add_range(books, &books->outer, event->address, event->bytes, entry->block);
    wake(books, event);
}

static void retain(struct books *books, const struct event *event) {
    struct handle_key key = {event->handle, 0};
    struct handle_entry *entry = hmgetp_null(books->handles, key);
    struct range *mapping = live_set_find(&books->outer, event->address, 1);
    if (entry)
        entry->retains++;
    else if (mapping)
        add_handle(books, key, mapping->block);
}

// With `context` 0, releases everything.
static void release_context(struct books *books, uint64_t context) {
    struct live_set *sets[] = {&books->inner, &books->outer, &books->pinned};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        for (struct range *range = live_set_first(sets[i]), *next; range; range = next) {
            next = live_set_next(range);
            if (context && range->block->context != context)
                continue;
            if (is_segment(range->block))
                clear_ranges(books, &books->inner, range->address, range->bytes);
            remove_range(books, sets[i], range);
        }
    }
    for (ptrdiff_t i = hmlen(books->handles); i-- > 0;)
        if (!context || books->handles[i].block->context == context)
            remove_handle(books, &books->handles[i]);
}

// The pool's word for what it has reserved is final: without CUPTI it is all there is. But it does
// not know of pages that were unmapped under it.
static void check_totals(struct books *books, const struct event *event) {
    uint64_t *bytes = books->devices[event->device].bytes;
    books->disagreements += bytes[ACCOUNT_POOL] + bytes[ACCOUNT_UNMAPPED] != event->bytes;
    bytes[ACCOUNT_SEGMENT] = books->has_unmapped_blocks ? books->own_segment_bytes[event->device]
                                                        : event->reserved_bytes;
}

void books_apply(struct books *books, const struct event *event, const struct site *site,
                 const struct block *block) {
    books->device_count = MAX(books->device_count, event->device + 1);
    if (event->kind == EVENT_ALLOC || event->kind == EVENT_PRESENT)
        allocate(books, event, site, block);
    else if (event->kind == EVENT_FREE)
        free_block(books, event);
    else if (event->kind == EVENT_MAP)
        map(books, event);
    else if (event->kind == EVENT_UNMAP)
        unmap(books, event);
    else if (event->kind == EVENT_RETAIN)
        retain(books, event);
    else if (event->kind == EVENT_POOL_TOTALS)
        check_totals(books, event);
    else if (event->kind == EVENT_POOL_HEAP)
        empty_heap(books, event);
    else if (event->kind == EVENT_POOL_SAMPLE)
        books->devices[event->device].bytes[ACCOUNT_SAMPLED] = event->bytes;
    else if (event->kind == EVENT_OBJECT_DESTROY && event->object == OBJECT_CONTEXT &&
             event->handle)
        release_context(books, event->handle);
}

struct block *books_find_outer(struct books *books, uint64_t address) {
    struct range *range = live_set_find(&books->outer, address, 1);
    return range ? range->block : NULL;
}

struct block *books_find(struct books *books, uint64_t address) {
    struct range *range =
        live_set_find(&books->inner, address, 1) ?: live_set_find(&books->outer, address, 1);
    return range && !is_segment(range->block) ? range->block : NULL;
}

struct block *books_find_recent(struct books *books, uint64_t address) {
    struct range *range =
        live_set_guess(&books->inner, address) ?: live_set_guess(&books->outer, address);
    return range && !is_segment(range->block) ? range->block : NULL;
}

void books_deinit(struct books *books) {
    release_context(books, 0);
    for (struct range *range; (range = live_set_first(&books->unmapped_segments));)
        live_set_remove(&books->unmapped_segments, range);
    hmfree(books->handles);
}
