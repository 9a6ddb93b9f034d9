// A model as a row of stages between which it can be cut, and the stage that each block serves.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/predict/demand.h"

// In place of a stage.
#define STAGE_EVERY UINT32_MAX           // a library's workspace
#define STAGE_BOTH_ENDS (UINT32_MAX - 1) // the script's own, where it may be input or output

struct stage {
    const struct layer *layer;
    uint64_t first_tick;
    uint32_t declared; // its place before they were put in order
    uint64_t output_bytes;
    // A weight that it shares with another stage, with the gradient and state that go with it.
    uint32_t tied_stage;
    uint64_t tied_bytes;
};

// `all` and `blocks` are stb_ds arrays.
struct stages {
    const struct layer *root;
    struct stage *all;    // in the order in which they run
    struct block *blocks; // of the steps around the peak, as if on one device
    uint32_t *stage_of_block;
    uint64_t first_tick;  // of those steps
    uint64_t stray_bytes; // the weights of other models, which go with the first stage
};

// The history is the run's, at any size. `all` is NULL if the trace names no model.
struct stages stages_of(const struct summary *run, const struct block *history);
void stages_deinit(struct stages *stages);
