// A pool that we cannot see into shows only the blocks that it takes from the driver. Between one
// segment and the next it used the earlier one up, which gives the hidden rate. A block is a
// pool's if a known framework's library took it, or if kernels use ever higher addresses in it.
#pragma once

#include "analyzer/diagnose/growth/trend.h"
#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

struct new_segments {
    const struct loop *loop;
    uint32_t device;
    enum trend_shape shape;
    struct large_block *blocks; // by time; an stb_ds array
    size_t first;               // the first that is measured from: the last of the warm-up
    size_t count;               // how many came after that

    bool is_named; // its code says that it is a pool

    uint64_t bytes; // in those
    uint64_t slack; // what the last should still have room for
    struct rate rate;
    double steps_between;
    double compiles_between;
    bool follows_compiles; // more closely than it follows steps, or as closely
};

// One for each device that has such a pool, added to an stb_ds array.
void new_segments_find(const struct loop *loop, struct new_segments **all);

// Whether this site's blocks are such a pool's.
bool new_segments_include(const struct new_segments *all, const struct loop *loop, uint32_t site);
