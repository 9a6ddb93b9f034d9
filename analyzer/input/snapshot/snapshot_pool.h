// One device's pool in a snapshot: taken back to where its history starts, then played forward.
#pragma once

#include "analyzer/base/live_set.h"
#include "analyzer/input/snapshot/snapshot_parts.h"

struct snapshot_pool {
    struct torch_snapshot *snapshot;
    uint32_t device;
    struct pickled_items history;
    struct final_block *final_blocks; // an stb_ds map
    struct last_alloc *last_allocs;   // of the addresses that are live when the history ends
    struct live_set segments;
    struct live_set mappings; // of expandable segments
    struct live_set blocks;
    uint64_t max_split_bytes; // 0 with no limit
    uint64_t older_bytes;     // allocated before the history starts
    size_t next;
    uint64_t time_ns;
};

void snapshot_pool_deinit(struct snapshot_pool *pool);

void snapshot_pool_add_segment(struct snapshot_pool *pool, pickled segment);
// Forgets how the pool ended, for a history that does not reach so far.
void snapshot_pool_forget_end(struct snapshot_pool *pool);

// Writes what was there before the history.
void snapshot_pool_begin(struct snapshot_pool *pool);
// Writes the entry at `next`.
void snapshot_pool_play(struct snapshot_pool *pool, const struct history_entry *entry);
