// A run's blocks in their order, played again with other sizes or with some left out.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/predict/allocator/pool_model.h"

struct move {
    uint64_t tick;
    uint32_t block;
    bool is_free;
};

// Both are stb_ds arrays.
struct schedule {
    const struct block *blocks;
    struct move *moves;
};

struct schedule schedule_of(const struct block *blocks);

// `bytes` has each block's size, or 0 to leave it out.
uint64_t schedule_peak(const struct schedule *schedule, const uint64_t *bytes);

struct demand {
    uint64_t peak_allocated; // these two of all devices together
    uint64_t peak_reserved;
    uint64_t peak_tick;
    bool fits;
};

// PyTorch's blocks go through a model of its pool. Each device has `room`.
struct demand schedule_play(const struct schedule *schedule, const uint64_t *bytes,
                            struct pool_settings settings, uint64_t room);
