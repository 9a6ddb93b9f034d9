// The blocks alive at one moment, and their totals. Each byte is counted once: a pool's segments
// are reserved and its blocks allocated; virtual memory counts however often it is mapped.
#pragma once

#include "analyzer/replay/compiles.h"
#include "analyzer/replay/live_set.h"
#include "analyzer/replay/roles.h"
#include "schema/basics.h"

enum account {
    ACCOUNT_POOL,       // allocated, inside one of PyTorch's segments
    ACCOUNT_SEGMENT,    // reserved
    ACCOUNT_OTHER_POOL, // the same two, for all other pools
    ACCOUNT_OTHER_SEGMENT,
    ACCOUNT_SAMPLED,        // allocated, by the word of a pool that does not show its blocks
    ACCOUNT_DIRECT,         // allocated and reserved
    ACCOUNT_STREAM_ORDERED, // allocated, inside a pool of the driver's
    // What NVIDIA's libraries keep on a framework's behalf. The framework's own figures leave it
    // out, and so do ours.
    ACCOUNT_FRAMEWORK_LIBRARY,
    ACCOUNT_PINNED,
    ACCOUNT_IMPORTED,
    ACCOUNT_UNMAPPED, // a pool's block with no memory behind it
    ACCOUNT_LIMIT
};

struct block {
    uint64_t address; // for virtual memory, where it was last mapped
    uint64_t bytes;
    uint64_t spare_bytes;
    uint64_t stream;
    uint64_t layer;
    uint64_t born_tick; // births and deaths are counted together
    uint64_t context;   // 0 if it outlives contexts
    uint64_t born_step;
    uint64_t last_use_step;
    uint64_t born_ns;
    uint64_t compiles_before;
    struct birth birth;
    // A pool hands out ever higher addresses as it fills: the highest used, and when that last
    // rose.
    uint64_t reach;
    uint64_t reach_step;
    uint8_t advances;   // steps in which it rose, up to 255
    bool is_used_whole; // by one copy or memset, as a pool's segment never is
    uint32_t maker;     // see makers.h
    uint32_t first_use; // see uses.h
    uint32_t last_use;
    uint32_t references; // ranges and handles that lead here
    uint8_t device;
    uint8_t origin;
    uint8_t account;
    struct upbringing upbringing;
    bool has_other_uses;
};

static inline bool counts_as_allocated(enum account account) {
    return account == ACCOUNT_POOL || account == ACCOUNT_OTHER_POOL || account == ACCOUNT_DIRECT ||
           account == ACCOUNT_STREAM_ORDERED;
}

static inline bool is_allocated(const struct block *block) {
    return counts_as_allocated(block->account);
}

static inline bool is_segment(const struct block *block) {
    return block->account == ACCOUNT_SEGMENT || block->account == ACCOUNT_OTHER_SEGMENT;
}

// Of the block that an event makes.
enum account account_for(const struct event *event, const struct site *site);

struct device_books {
    uint64_t bytes[ACCOUNT_LIMIT];
    uint64_t driver_pool_bytes;
};

struct books {
    struct device_books devices[TRACE_MAX_DEVICES];
    size_t device_count;
    // Times that a pool's own totals, or a reused address, showed that we had missed something.
    uint64_t disagreements;

    // Told as a block comes, and as it goes or turns out to be a segment.
    void (*on_change)(void *context, struct block *block, bool is_birth);
    void *context;
    bool is_moving; // the block only changes its account

    uint64_t own_segment_bytes[TRACE_MAX_DEVICES]; // by our count, not by PyTorch's
    bool has_unmapped_blocks;                      // or has had
    struct live_set unmapped_segments;             // with no blocks
    struct live_set inner;                         // blocks inside pools
    struct live_set outer;                         // the driver's blocks, and mappings
    struct live_set pinned; // registered host memory can overlap managed memory
    struct handle_entry *handles;
};

// Calls on_change for every block still alive, as if it had been freed.
void books_deinit(struct books *books);

// `block` has the maker and the step, for an event that makes one.
void books_apply(struct books *books, const struct event *event, const struct site *site,
                 const struct block *block);

// The driver's block that holds this address, or NULL.
struct block *books_find_outer(struct books *books, uint64_t address);
// The block that the program would mean by this address, or NULL. Interior pointers count.
struct block *books_find(struct books *books, uint64_t address);
// The same, but it finds only a block's start, and may miss an old block.
struct block *books_find_recent(struct books *books, uint64_t address);

static inline uint64_t in_other_pools(const struct device_books *device) {
    return device->bytes[ACCOUNT_OTHER_POOL] + device->bytes[ACCOUNT_SAMPLED];
}

static inline uint64_t device_allocated(const struct device_books *device) {
    return device->bytes[ACCOUNT_POOL] + in_other_pools(device) + device->bytes[ACCOUNT_DIRECT] +
           device->bytes[ACCOUNT_STREAM_ORDERED];
}

static inline uint64_t device_reserved(const struct device_books *device) {
    return MAX(device->bytes[ACCOUNT_SEGMENT], device->bytes[ACCOUNT_POOL]) +
           MAX(device->bytes[ACCOUNT_OTHER_SEGMENT], in_other_pools(device)) +
           device->bytes[ACCOUNT_DIRECT] +
           MAX(device->driver_pool_bytes, device->bytes[ACCOUNT_STREAM_ORDERED]);
}
