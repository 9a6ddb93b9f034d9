#include "analyzer/engine/memory/pool_sizes.h"

#include "analyzer/base/containers.h"

struct current_size {
    struct pool_key {
        uint64_t device;
        uint64_t pool;
    } key;
    uint64_t time_ns;
    uint64_t bytes;
};

void pool_sizes_deinit(struct pool_sizes *sizes) {
    arrfree(sizes->waiting);
    hmfree(sizes->current);
}

static int latest_first(const void *a, const void *b) {
    return ORDER(((const struct pool_size *)b)->time_ns, ((const struct pool_size *)a)->time_ns);
}

void pool_sizes_add(struct pool_sizes *sizes, const struct event_batch *batch) {
    for (size_t i = batch->pool_size_count; i-- > 0;)
        arrput(sizes->waiting, batch->pool_sizes[i]);
    if (batch->pool_size_count)
        SORT(sizes->waiting, latest_first);
}

bool pool_sizes_take(struct pool_sizes *sizes, uint64_t time_ns, struct pool_size *change) {
    while (arrlen(sizes->waiting) && arrlast(sizes->waiting).time_ns <= time_ns) {
        struct pool_size size = arrpop(sizes->waiting);
        struct pool_key key = {size.device, size.pool};
        struct current_size *current = ROW_OF(sizes->current, key);
        if (size.time_ns < current->time_ns)
            continue;
        *change = size;
        change->bytes -= current->bytes;
        *current = (struct current_size){key, size.time_ns, size.bytes};
        if (change->bytes)
            return true;
    }
    return false;
}
