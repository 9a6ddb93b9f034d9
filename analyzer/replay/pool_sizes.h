// The sizes of the driver's stream-ordered pools over time. CUPTI reports them late and out of
// order, so they are gathered in one pass and played back, by time, in the next.
#pragma once

#include "analyzer/replay/books.h"

struct pool_sizes {
    struct pool_size *changes;
    size_t tidy_at;
    size_t next;
    struct current_pool *current;
};

void pool_sizes_deinit(struct pool_sizes *sizes);

void pool_sizes_add(struct pool_sizes *sizes, const struct event *event);

void pool_sizes_rewind(struct pool_sizes *sizes);
// Applies the next change if it happened by this time, and says whether it did.
bool pool_sizes_advance(struct pool_sizes *sizes, uint64_t time_ns, struct books *books);
