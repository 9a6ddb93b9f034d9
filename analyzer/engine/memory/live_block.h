// A block that is alive, with what is needed only while it is.
#pragma once

#include "analyzer/engine/compiles/tracker.h"
#include "analyzer/engine/summary/block.h"

// Where the job had got to when a tensor was made; see roles.h.
struct provenance {
    uint32_t stay;
    uint32_t backward_pass;
    uint32_t states_named;
};

// A pool hands out ever higher addresses as it fills.
struct reach {
    uint64_t address;   // the highest used
    uint64_t tick;      // when that last rose
    uint32_t advances;  // the steps in which it did
    uint32_t leader;    // whose steps those were
    bool is_used_whole; // by one copy or memset, as a pool's segment never is
};

struct live_block {
    struct block block;
    uint32_t references; // ranges and handles that lead here
    uint32_t last_use;
    uint32_t pool; // 1 + its place among the summary's, or 0
    bool has_other_uses;
    bool is_librarys; // taken from the driver inside one of NVIDIA's libraries
    struct provenance provenance;
    uint64_t context; // 0 if it outlives contexts
    struct compile_birth compile;
    // Only of a direct block.
    uint64_t born_ns;
    uint64_t compiles_before;
    struct reach reach;
};
