// Which chains of compiles go on after warm-up, and which growing makers are theirs.
#pragma once

#include "analyzer/replay/replay.h"

// A first compile, one for a last short batch and two for evaluation are ordinary.
#define LEAST_COMPILES 5

struct storm {
    const struct replay *replay;
    const struct chain *chain;
    enum cause cause;
    bool is_coming; // at the end of its phase
    struct grower *growers;
};

// Adds this phase's storms to an stb_ds array. Returns the longest chain that stopped, or NULL.
const struct chain *storms_find(const struct replay *replay, struct storm **storms);

// The storm whose compiles make what this maker keeps, or NULL.
struct storm *storm_of_maker(const struct replay *replay, struct storm *storms, uint32_t maker);

// Whether graphs of this engine own memory in their framework's pool, taken when they first run.
bool engine_keeps_pool_memory(enum engine engine);
