// What sets the pass at the failure or the peak apart, by the calls that were recorded.
#pragma once

#include "analyzer/diagnose/evidence/live_tensors.h"

struct pass_facts {
    uint64_t bytes;         // that the pass has made and still holds, with the request
    uint64_t forward_bytes; // made inside a model, by this pass or an earlier one
    bool is_training;       // autograd is on, for a backward pass
    bool has_unused_graph;  // autograd is on, and no backward pass comes
    // Its input, or else its request, as a multiple of the largest before it; 0 if that is not far
    // larger. `largest_before` is the call with that input, or NULL.
    double outsize;
    const struct model_calls *largest_before;
    bool has_more_rows;   // and its rows are no longer than before
    bool has_come_before; // whole, so that what is left of it is known to fit
};

struct pass_facts pass_facts_of(const struct live_tensors *live);

// Whether a block comes and goes with a batch.
bool is_of_pass(const struct live_tensors *live, const struct block *block);
