// What was alive on one device at the failure, or else at its peak, and the call that made most.
#pragma once

#include "analyzer/engine/summary/shape.h"
#include "analyzer/engine/summary/summary.h"

struct live_tensors {
    const struct summary *run;
    const struct snapshot *snapshot; // NULL if there is no such moment
    uint32_t device;
    struct block *blocks;           // an stb_ds array, by birth
    struct block request;           // of no bytes, if nothing failed
    uint64_t bytes;                 // of the blocks and the request
    const struct model_calls *call; // or NULL
    struct weight_shape *weights;   // an stb_ds map
};

struct live_tensors live_tensors_of(const struct summary *run, uint32_t device);
void live_tensors_deinit(struct live_tensors *live);

static inline struct shape shape_of(const struct summary *run, const struct block *block) {
    return shape_in(run->trace->strings[block->shape]);
}

// Whether it has the sizes of a weight of the layer that made it, and another type.
bool is_converted_weight(const struct live_tensors *live, const struct block *block);

// Of the calls from the line of `live->call`, with inputs of any shape.
struct line_of_calls {
    uint64_t count;
    bool has_backward;
};

struct line_of_calls line_of_calls(const struct live_tensors *live);
