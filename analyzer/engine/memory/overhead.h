// Follows what a device holds beyond the job's blocks. A change that no cause accounts for stays
// unexplained.
#pragma once

#include "analyzer/engine/summary/snapshot.h"

// The driver's pages that more than one block could lie in.
struct pages {
    struct shared_page *shared;
};

void pages_deinit(struct pages *pages);

void overhead_follow_block(struct overhead *overhead, struct pages *pages,
                           const struct block *block, bool is_birth);

enum context_state {
    CONTEXT_UNSEEN, // the driver's calls were not recorded
    CONTEXT_ABSENT,
    CONTEXT_ALIVE
};

void overhead_read(struct overhead *overhead, const struct event *reading,
                   const struct usage *usage, enum context_state context);

// For a sample of a device or of a process.
void outside_apply(struct outside *outside, const struct event *event, uint64_t reserved_bytes,
                   uint64_t own_pid);
