// Growth inside a pool that does not show its blocks, whether from its stairs or from samples of
// its use; and the storm of compiles that explains it, if one does.
#pragma once

#include "analyzer/diagnoses/stairs.h"
#include "analyzer/diagnoses/storms.h"

struct hidden_growth {
    const struct replay *replay;
    const struct stairs *stairs; // NULL for a pool that was sampled
    const struct storm *storm;
    uint32_t device;
    uint64_t bytes;
    struct rate rate;
};

struct growth;

// An stb_ds array. Call it once all phases are in.
struct hidden_growth *hidden_growth_find(const struct growth *growth);
