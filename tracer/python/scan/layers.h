// The tree of a job's nn.Modules, and which blocks are their parameters, gradients and state.
#pragma once

#include "tracer/python/scan/found_blocks.h"

enum weight_table {
    WEIGHT_TABLE_PARAMETERS,
    WEIGHT_TABLE_BUFFERS,
    WEIGHT_TABLE_LIMIT
};

// A dict from names to tensors, or NULL.
python_object *layer_weights(python_object *layer, enum weight_table kind);

// Records the layers that the walk has found, and then the blocks with their roles.
void layers_record_with_blocks(struct paths *paths, struct found_blocks *blocks,
                               uint64_t deadline_ns);
