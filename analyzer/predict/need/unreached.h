// A rough guess at the activations of the layers that a first forward pass never reached.
#pragma once

#include "analyzer/predict/need/step_model.h"

struct unreached {
    struct block *blocks; // an stb_ds array, in the model's order
    bool are_saved;       // for the backward pass; otherwise they are there for a moment
};

// The pass has the blocks from `first`, and has come to `now`. With a `finished_list`, only the
// layers of other lists are counted.
struct unreached unreached_activations(const struct step_model *model, size_t first, uint64_t now,
                                       const struct layer *finished_list, bool trains);
