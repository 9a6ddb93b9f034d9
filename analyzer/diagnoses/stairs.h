// A pool that we cannot see into shows only the blocks that it takes from the driver. Between one
// stair and the next it used the earlier one up, which gives the hidden rate.
#pragma once

#include "analyzer/diagnoses/trend.h"
#include "analyzer/replay/replay.h"
#include "analyzer/report.h"

struct stairs {
    const struct replay *replay;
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
void stairs_find(const struct replay *replay, struct stairs **all);

// Whether this maker's blocks are such a pool's.
bool stairs_include(const struct stairs *all, const struct replay *replay, uint32_t maker);
