// Each change in the job's own terms: those of Hugging Face, of Lightning, or of PyTorch.
#pragma once

#include "analyzer/diagnose/evidence/evidence.h"

// X(NAME, JSON word), from the least trouble for the user to the most.
#define CHANGES(X) \
    X(KV_CACHE, "kv-cache") \
    X(NO_GRAD, "no-grad") \
    X(MAX_LENGTH, "max-length") \
    X(CAST_CACHE, "cast-cache") \
    X(PARALLEL_LOSS, "parallel-loss") \
    X(OPTIMIZER, "optimizer") \
    X(ALLOCATOR, "allocator") \
    X(SLICING, "decoder-slicing") \
    X(TILING, "decoder-tiling") \
    X(CHECKPOINTING, "checkpointing") \
    X(BATCH, "batch") \
    X(CHUNKED_LOSS, "chunked-loss") \
    X(16_BIT, "16-bit") \
    X(OFFLOAD, "offload") \
    X(8_BIT_OPTIMIZER, "8-bit-optimizer") \
    X(PAGED_OPTIMIZER, "paged-optimizer") \
    X(16_BIT_WEIGHTS, "16-bit-weights") \
    X(INPUT_SIZE, "input-size") \
    X(LORA, "lora") \
    X(4_BIT, "4-bit") \
    X(8_BIT, "8-bit") \
    X(SHARD, "shard")

enum change_kind {
#define X(NAME, word) CHANGE_##NAME,
    CHANGES(X)
#undef X
    CHANGE_LIMIT
};

// That runs the job, above PyTorch.
enum library {
    LIBRARY_NONE,
    LIBRARY_TRANSFORMERS, // its models, in a loop of the user's
    LIBRARY_DIFFUSERS,
    LIBRARY_TRAINER,
    LIBRARY_LIGHTNING,
    LIBRARY_LIMIT
};

enum library library_of(const struct summary *run);

// The size of the first dimension of the model's first input; 0 if that is not known.
int64_t rows_of_input(const struct evidence *evidence);

const char *change_words(const struct evidence *evidence, enum change_kind kind,
                         struct texts *texts);
