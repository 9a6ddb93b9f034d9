// A pool's segments at one moment, each with the blocks that lie in it.
#pragma once

#include "analyzer/engine/summary/snapshot.h"

// Both are stb_ds arrays, in order of address.
struct segment_map {
    struct mapped_segment {
        struct block whole;
        size_t first; // in `blocks`
        size_t count;
    } * segments;
    struct block *blocks;
};

struct segment_map segment_map_of(const struct snapshot *snapshot);
void segment_map_deinit(struct segment_map *map);
