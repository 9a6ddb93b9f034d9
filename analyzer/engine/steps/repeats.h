// Kernels, graphs and allocations as candidates, for a job whose loop has no line of Python.
#pragma once

#include "analyzer/engine/steps/candidate.h"

enum repeat_kind {
    REPEAT_KERNEL,
    REPEAT_GRAPH,
    REPEAT_ANY_GRAPH,
    REPEAT_ALLOCATION,
    REPEAT_LAYER, // an allocation in one instance of a layer
    REPEAT_LIMIT
};

struct repeats {
    struct repeat_table {
        struct repeat *all; // an stb_ds map
        uint64_t last_key;
        ptrdiff_t last_index;
    } tables[REPEAT_LIMIT];
    uint64_t graphs_made;
    struct candidate *graph_runs;
};

void repeats_deinit(struct repeats *repeats);

void repeats_add(struct repeats *repeats, const struct event *event, struct position *now);

// `work` is all that the job did while these were counted.
struct step_choice repeats_choose(const struct repeats *repeats, uint64_t work);
