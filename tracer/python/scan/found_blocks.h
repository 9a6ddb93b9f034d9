// What a holder scan has learnt of each block of device memory that it has met.
#pragma once

#include "schema/event.h"
#include "tracer/python/scan/paths.h"
#include "tracer/python/scan/torch_objects.h"

struct found_block {
    uint64_t address;
    uint64_t layer;
    uint32_t path;
    uint32_t role;
    uint32_t traits;
    uint64_t seen_bytes; // of all the tensors that variables have in it
    uint64_t shape;      // the key of a string, for an array of another framework than PyTorch
};

struct found_blocks {
    ARRAY_OF(struct found_block) all;
    struct scratch_map numbers; // by address, plus 1
    bool is_cut_short;
};

void found_blocks_deinit(struct found_blocks *blocks);

// The block at this address, added if it is new. It lasts until the next call. NULL for address 0,
// or if there is no room.
struct found_block *found_blocks_get(struct found_blocks *blocks, uint64_t address);

void found_blocks_record(const struct found_blocks *blocks, const struct paths *paths);

// Fills in the fields that name a holder, and records the event.
void record_with_path(struct event *event, const struct paths *paths, uint32_t path);
