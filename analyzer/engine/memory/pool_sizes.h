// The sizes of the driver's stream-ordered pools. CUPTI reports them out of order, so each waits
// here for its time.
#pragma once

#include "schema/trace_cursor.h"

struct pool_sizes {
    struct pool_size *waiting; // an stb_ds array, latest first
    struct current_size *current;
};

void pool_sizes_deinit(struct pool_sizes *sizes);

void pool_sizes_add(struct pool_sizes *sizes, const struct event_batch *batch);

// Takes the next if it happened by this time. Its `bytes` is then the change, modulo 2^64.
bool pool_sizes_take(struct pool_sizes *sizes, uint64_t time_ns, struct pool_size *change);
