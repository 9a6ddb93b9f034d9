// The job's nn.Modules, each known by its address. The helper's latest word on an address holds.
#pragma once

#include "analyzer/base/text.h"
#include "schema/trace_reader.h"

// A deeper tree, or a damaged one that loops, is cut here.
#define MAX_LAYER_DEPTH 64

struct layer {
    uint64_t key;
    uint64_t parent; // 0 for a root
    uint32_t name;
    uint32_t order; // among its siblings, as they were declared
    bool is_list;
    bool is_embedding;
    bool is_operation;      // of TensorFlow's
    bool has_checkpointing; // switched on, whether or not it runs
    bool is_evaluating;     // at the last scan
    // The largest parameter that it uses, and whose bytes are put down to another layer.
    uint64_t tied_to;
    uint64_t tied_bytes;
};

struct layers {
    struct layer *all; // an stb_ds map
    uint32_t mentions;
};

void layers_deinit(struct layers *layers);

void layers_add(struct layers *layers, const struct event *event);
void layers_tie(struct layers *layers, uint64_t user, uint64_t owner, uint64_t bytes);

// Its outermost layer: the model. NULL if the helper never named it.
const struct layer *layers_root(const struct layers *layers, uint64_t key);
// NULL if the helper never named it.
const struct layer *layers_find(const struct layers *layers, uint64_t key);
// The child of the outermost list of layers that this one is in, or NULL: a Transformer's block.
const struct layer *layers_repeated(const struct layers *layers, uint64_t key);
