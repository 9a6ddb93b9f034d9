// A model of PyTorch's caching allocator on one device: best fit among the cached pieces of one
// stream, a new segment otherwise, and an emptied cache before it gives up. It knows nothing of
// private pools or of blocks that wait for another stream.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Requests up to this size have segments of their own.
#define LARGEST_SMALL_BYTES (1ULL << 20)

struct pool_settings {
    bool is_expandable;
    uint64_t max_split_bytes; // 0 for no limit
};

// From the text of PYTORCH_CUDA_ALLOC_CONF, which may be NULL.
struct pool_settings pool_settings_parse(const char *text);

struct pool_totals {
    uint64_t allocated;
    uint64_t reserved;
    uint64_t peak_reserved;
};

struct pool_model;
struct piece;

struct pool_model *pool_model_create(struct pool_settings settings, uint64_t capacity);
void pool_model_destroy(struct pool_model *model);

// NULL if it does not fit.
struct piece *pool_model_allocate(struct pool_model *model, uint64_t bytes, uint64_t stream);
void pool_model_free(struct pool_model *model, struct piece *piece);
void pool_model_empty_cache(struct pool_model *model);

struct pool_totals pool_model_totals(const struct pool_model *model);
