// A pool's cache as it really is: free pieces between the live blocks of its segments.
#pragma once

#include "analyzer/report/places.h"

struct pieces {
    uint64_t count; // 0 also where the segments were not recorded
    uint64_t largest_bytes;
    // Blocks in segments that are mostly free, which can therefore not be given back.
    uint64_t pin_count;
    uint64_t pin_bytes;
    uint64_t pinned_bytes;
    // An stb_ds array, with no line that has a tiny part. A segment's free bytes are shared among
    // the blocks that pin it, or with none there, put down to the request that it was taken for.
    struct share *shares;
};

struct pieces pieces_of(const struct summary *run, const struct snapshot *snapshot,
                        struct texts *texts);
