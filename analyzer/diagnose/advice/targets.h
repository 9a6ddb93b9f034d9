// The live bytes that a change can act on, by what they are.
#pragma once

#include "analyzer/diagnose/evidence/evidence.h"

// One block may count in several, and the failed request counts too.
enum target {
    TARGET_PASS, // comes and goes with a batch
    TARGET_PASS_FLOAT32,
    TARGET_REPEATED_LAYERS, // of that, made in a list of layers and not under checkpointing
    TARGET_LOGITS,
    TARGET_DECODER,
    TARGET_AFTER_GATHER, // DataParallel's outputs, and what was made of them
    TARGET_CONVERTED_WEIGHTS,
    TARGET_UPDATE, // the optimizer's temporaries
    TARGET_WEIGHTS,
    TARGET_WEIGHTS_FLOAT32,
    TARGET_FROZEN_FLOATS, // weights of 16 bits or more that are not being trained
    TARGET_OTHER_MODELS,  // the weights of those that are not running
    TARGET_GRADIENTS,
    TARGET_STATE, // the optimizer's
    TARGET_STATE_FLOATS,
    TARGET_KV_CACHE, // a server's
    TARGET_LIMIT
};

struct targets {
    uint64_t bytes[TARGET_LIMIT];
};

struct targets targets_of(const struct evidence *evidence);
