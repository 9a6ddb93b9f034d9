// A rough guess at what a first forward pass would have kept in the layers that it never reached.
#pragma once

#include "analyzer/predict/need/step_model.h"

// An stb_ds array with a block for each such weight matrix, in the model's order. The pass has the
// blocks from `first`, and has come to `now`. With a `finished_list`, only other lists are counted.
struct block *unreached_activations(const struct step_model *model, size_t first, uint64_t now,
                                    const struct layer *finished_list);
