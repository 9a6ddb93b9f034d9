#include "analyzer/replay/pool_sizes.h"

#include "analyzer/support/containers.h"

// No record is overtaken by more than this many later ones, so older ones can be thinned.
#define UNSETTLED_RECORDS 65536

struct pool_key {
    uint64_t device;
    uint64_t pool;
};

struct pool_size {
    struct pool_key key;
    uint64_t time_ns;
    uint64_t bytes;
};

struct current_pool {
    struct pool_key key;
    uint64_t value;
};

void pool_sizes_deinit(struct pool_sizes *sizes) {
    arrfree(sizes->changes);
    hmfree(sizes->current);
}

static int by_time(const void *a, const void *b) {
    return ORDER(((const struct pool_size *)a)->time_ns, ((const struct pool_size *)b)->time_ns);
}

// Sorts, and drops each record that repeats its pool's size, but for the last `spared`.
static void tidy(struct pool_sizes *sizes, size_t spared) {
    SORT(sizes->changes, by_time);
    size_t count = arrlenu(sizes->changes);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct pool_size change = sizes->changes[i];
        if (i + spared >= count || hmget(sizes->current, change.key) != change.bytes)
            sizes->changes[kept++] = change;
        hmput(sizes->current, change.key, change.bytes);
    }
    arrsetlen(sizes->changes, kept);
    hmfree(sizes->current);
    sizes->tidy_at = 2 * kept;
}

void pool_sizes_add(struct pool_sizes *sizes, const struct event *event) {
    arrput(sizes->changes,
           ((struct pool_size){
               {event->device, event->handle}, event->start_ns, event->reserved_bytes}));
    if (arrlenu(sizes->changes) >= MAX(sizes->tidy_at, 2 * UNSETTLED_RECORDS))
        tidy(sizes, UNSETTLED_RECORDS);
}

void pool_sizes_rewind(struct pool_sizes *sizes) {
    hmfree(sizes->current);
    tidy(sizes, 0);
    sizes->next = 0;
}

bool pool_sizes_advance(struct pool_sizes *sizes, uint64_t time_ns, struct books *books) {
    if (sizes->next == arrlenu(sizes->changes) || sizes->changes[sizes->next].time_ns > time_ns)
        return false;
    struct pool_size change = sizes->changes[sizes->next++];
    books->devices[change.key.device].driver_pool_bytes +=
        change.bytes - hmget(sizes->current, change.key);
    hmput(sizes->current, change.key, change.bytes);
    return true;
}
