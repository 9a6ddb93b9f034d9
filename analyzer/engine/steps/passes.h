// Whether a run got no further than a pass or two through its model. What repeats in such a run is
// layers, and each layer keeping its activations looks just like each step leaking.
#pragma once

#include "analyzer/engine/summary/stacks.h"

// The pointers are stb_ds maps.
struct passes {
    struct layer_place *places;
    uint64_t last_key;
    uint64_t visits;
    uint64_t repeated_places;

    // Where layers have no instances, each line's calls of a model are counted instead.
    struct model_call *calls;
    struct open_pass {
        uint32_t entry; // 0 between passes
        uint32_t first_stack;
        uint32_t last_stack;
    } open[TRACE_MAX_DEVICES];
    uint64_t last_device;
    uint64_t blocks_in_calls;
    uint64_t blocks_in_repeated_calls;
};

void passes_add(struct passes *passes, const struct event *event, const struct stack_info *info);
void passes_deinit(struct passes *passes);

bool passes_is_shallow(const struct passes *passes);
