// The blocks alive at one moment, by address and by handle, and each device's totals.
#pragma once

#include "analyzer/base/live_set.h"
#include "analyzer/engine/memory/live_block.h"

// Of the block that an event makes.
enum account account_for(const struct event *event, const struct stack_info *stack);

enum block_change {
    BLOCK_MADE,
    BLOCK_FREED,
    // A block that changes its account leaves one and then enters the other.
    BLOCK_LEAVING,
    BLOCK_ENTERING
};

struct live_memory {
    struct usage devices[TRACE_MAX_DEVICES];
    uint64_t changed_devices; // a bit each, for the caller to clear
    uint64_t disagreements;

    void (*on_change)(void *context, struct live_block *block, enum block_change change);
    void *context;

    uint64_t own_segment_bytes[TRACE_MAX_DEVICES]; // by our count, not by PyTorch's
    bool has_unmapped_blocks;                      // or has had
    struct live_set unmapped_segments;             // with no blocks
    struct live_set inner;                         // blocks inside pools
    struct live_set outer;                         // the driver's blocks, and mappings
    struct live_set pinned; // registered host memory can overlap managed memory
    struct handle_entry *handles;
    // stb_ds arrays: every block that has been made, and those of them that are not in use.
    struct live_block **blocks;
    struct live_block **unused;
};

void live_memory_deinit(struct live_memory *memory);

// For the caller to fill in whole, and then to add.
struct live_block *live_memory_new_block(struct live_memory *memory);
// `address` is its handle, if that is how it is known.
void live_memory_add(struct live_memory *memory, struct live_block *block, uint64_t address);
void live_memory_free(struct live_memory *memory, const struct event *event);
// Mappings, a pool's totals, an emptied heap and the end of a context.
void live_memory_apply(struct live_memory *memory, const struct event *event);

// Makes a block of the driver's a pool's segment, if it is not one already.
void live_memory_claim(struct live_memory *memory, struct live_block *block, enum account segment,
                       uint32_t pool);

static inline struct live_block *block_in(const struct range *range) {
    return range->owner;
}

// The driver's block that holds this address, or NULL.
static inline struct live_block *live_memory_find_outer(struct live_memory *memory,
                                                        uint64_t address) {
    struct range *range = live_set_find(&memory->outer, address);
    return range ? block_in(range) : NULL;
}

static inline struct live_block *live_memory_find_pinned(struct live_memory *memory,
                                                         uint64_t address) {
    struct range *range = live_set_find(&memory->pinned, address);
    return range ? block_in(range) : NULL;
}

// The block that the program would mean by this address, or NULL. Interior pointers count.
static inline struct live_block *live_memory_find(struct live_memory *memory, uint64_t address) {
    struct range *range =
        live_set_find(&memory->inner, address) ?: live_set_find(&memory->outer, address);
    return range && !is_segment(&block_in(range)->block) ? block_in(range) : NULL;
}

// The same, but it finds only a block's start, and may miss an old block.
static inline struct live_block *live_memory_find_recent(struct live_memory *memory,
                                                         uint64_t address) {
    struct range *range =
        live_set_guess(&memory->inner, address) ?: live_set_guess(&memory->outer, address);
    return range && !is_segment(&block_in(range)->block) ? block_in(range) : NULL;
}

// Nearly every allocation and free is of one of PyTorch's tensors. These two do just that case, and
// leave on_change and `changed_devices` to the caller. Otherwise they change nothing, and give
// false or NULL.
HOT bool live_memory_add_tensor(struct live_memory *memory, struct live_block *live) {
    const struct block *block = &live->block;
    const struct live_block *segment = live_memory_find_outer(memory, block->address);
    if ((segment && segment->block.account != ACCOUNT_SEGMENT) ||
        live_set_add(&memory->inner, block->address, block->bytes, live))
        return false;
    live->references = 1;
    memory->devices[block->device].bytes[ACCOUNT_POOL] += block->bytes;
    return true;
}

// The block can be read until the next is made.
HOT struct live_block *live_memory_free_tensor(struct live_memory *memory, uint64_t address) {
    struct range *range = live_set_guess(&memory->inner, address);
    struct live_block *live = range ? block_in(range) : NULL;
    if (!live || live->block.account != ACCOUNT_POOL)
        return NULL;
    live_set_remove(&memory->inner, range);
    live->references = 0;
    memory->devices[live->block.device].bytes[ACCOUNT_POOL] -= live->block.bytes;
    arrput(memory->unused, live);
    return live;
}

static inline bool is_in_pool(uint64_t origin) {
    return origin == ORIGIN_POOL || origin == ORIGIN_OTHER_POOL;
}

static inline bool is_known_by_handle(uint64_t origin) {
    return origin == ORIGIN_ARRAY || origin == ORIGIN_VIRTUAL || origin == ORIGIN_VIRTUAL_HOST;
}
