// What a step model's blocks say of the job's network and its optimizer.
#pragma once

#include "analyzer/predict/need/step_model.h"

// That runs the job, above PyTorch.
enum library {
    LIBRARY_NONE,
    LIBRARY_TRANSFORMERS, // its models, in a loop of the user's
    LIBRARY_TRAINER,
    LIBRARY_LIGHTNING,
    LIBRARY_LIMIT
};

enum library library_of(const struct trace *trace);

struct optimizer_facts {
    bool is_known;
    int states;       // tensors that it keeps, each as large as the parameter
    bool has_foreach; // its update makes a temporary for every parameter at once
    bool can_fuse;
    const char *name;
};

struct optimizer_facts optimizer_facts_of(const struct summary *run);

// A parameter that gets a gradient. With an optimizer that a scan has seen, only its own are.
bool is_trained(const struct step_model *model, const struct block *block);
// Of most of the weights; 0 if no scan has seen them.
unsigned weight_element_bytes(const struct step_model *model);

// The child of the outermost list of layers that this layer is in, or NULL: a Transformer's block.
const struct layer *repeated_layer(const struct summary *run, uint64_t layer);

// The first dimension of the largest activation that scans met in the moment's pass; 0 if unknown.
uint64_t batch_size(const struct step_model *model);

// As its own, or tied to another layer's.
bool uses_weight(const struct layer *layer, const struct block *weight);
// A layer that uses the weight and is no embedding; or 0.
uint64_t scoring_layer(const struct layers *layers, const struct block *weight);
// 0 if it has over two dimensions, or no scan has seen it.
uint64_t rows_of(const struct block *weight);
// The matrix of a layer that is far wider than its input, as one that scores a vocabulary is; or
// NULL.
const struct block *widest_weight(const struct step_model *model);
// The size of the logits in a pass, in the type that they are made in; 0 if there are none.
uint64_t logits_bytes(const struct step_model *model, const struct pass *pass);
// A copy or a gradient of those: as large, half as large, or twice, but for a shift by one token.
bool is_like_logits(const struct block *block, uint64_t logits);

// Whether the pass keeps its activations for a backward pass that never comes.
bool builds_unused_graph(const struct step_model *model, const struct pass *pass);
