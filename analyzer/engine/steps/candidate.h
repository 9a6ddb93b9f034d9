// Something that repeats, and so might mark the steps. Each keeps a bounded number of its starts,
// evenly spread, and always the first and the last two.
#pragma once

#include "analyzer/engine/summary/summary.h"

// Fewer repeats than this are not a loop.
#define LEAST_STEPS 3
// Of two nested loops, an outer one that runs this often is the steps and the inner one is layers;
// one that runs less often is epochs.
#define AMPLE_STEPS 30
// Graph handles and range names can be new every time, and such keys mark no steps.
#define MAX_CANDIDATE_KEYS 65536

struct candidate {
    uint64_t count;
    uint64_t last_work;        // where the last step starts
    struct step_start *starts; // an stb_ds array
    uint64_t stride_mask;      // a start is kept if its step less 1 has none of these bits
    bool has_led;              // it then keeps many more
};

// A candidate has got to a step at which a snapshot is wanted.
struct arrival {
    const struct candidate *candidate;
    size_t request;
};

// Where the run is, before the event that is playing.
struct position {
    uint64_t tick;
    uint64_t time_ns;
    uint64_t work;
    const struct requested_moment *requests; // stb_ds arrays
    struct arrival *arrivals;
};

// NULL is a candidate that has not come yet. It is made here, and never moves.
void candidate_add_step(struct candidate **candidate, struct position *now);
void candidate_destroy(struct candidate *candidate);

struct step_choice {
    enum step_source source;
    struct candidate *candidate; // NULL with no steps
    bool has_only_layers;
};
