// Growth inside a pool that does not show its blocks, whether from its segments or from samples of
// its use; and the recompilation of compiles that explains it, if one does.
#pragma once

#include "analyzer/diagnose/growth/new_segments.h"
#include "analyzer/diagnose/growth/recompilation.h"

struct hidden_growth {
    const struct loop *loop;
    const struct new_segments *segments;
    const struct recompilation *recompilation;
    uint32_t device;
    uint64_t bytes;
    struct rate rate;
};

struct growth;

// An stb_ds array. Call it once all loops are in.
struct hidden_growth *hidden_growth_find(const struct growth *growth);
