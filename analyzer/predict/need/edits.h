// What a user can change in a job, each as an edit of a step model's blocks.
#pragma once

#include "analyzer/predict/need/step_model.h"

// X(NAME, JSON word), from the least trouble for the user to the most.
#define EDITS(X) \
    X(RELEASE_GROWTH, "release") \
    X(NO_GRAD, "no-grad") \
    X(RELEASE, "release") \
    X(MAX_LENGTH, "max-length") \
    X(OPTIMIZER, "optimizer") \
    X(ALLOCATOR, "allocator") \
    X(CHUNKED_LOSS, "chunked-loss") \
    X(CHECKPOINTING, "checkpointing") \
    X(BATCH, "batch") \
    X(8_BIT_OPTIMIZER, "8-bit-optimizer") \
    X(16_BIT, "16-bit") \
    X(INPUT_SIZE, "input-size") \
    X(LORA, "lora") \
    X(SHARD, "shard")

enum edit_kind {
#define X(NAME, word) EDIT_##NAME,
    EDITS(X)
#undef X
    EDIT_LIMIT
};

#define LOSS_CHUNKS 8

struct edit {
    enum edit_kind kind;
    unsigned parts; // into which the batch, its one sample or the model is divided
};

// How a site has been found to grow.
enum site_growth {
    SITE_STEADY,
    SITE_KEEPS_BLOCKS,
    SITE_SWELLS
};

// `blocks` is an stb_ds array that began as a copy of the model's. `growth` is by site. An edit
// that does not apply leaves them as they are.
void edit_apply(struct edit edit, const struct step_model *model, const uint8_t *growth,
                struct block **blocks);

bool model_trains(const struct step_model *model);
// Whether the pass that died is far larger than every one before it.
bool is_outlier(const struct step_model *model);
