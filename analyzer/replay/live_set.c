#include "analyzer/replay/live_set.h"

#include "analyzer/support/containers.h"

// Ranges that overlap compare equal. Written with differences, since sums could wrap.
static int compare(const struct range *a, const struct range *b) {
    if (a->address < b->address)
        return b->address - a->address < a->bytes ? 0 : -1;
    return a->address - b->address < b->bytes ? 0 : 1;
}

RB_GENERATE_INTERNAL(live_set, range, links, compare, __attribute__((unused)) static)

struct range *live_set_find(struct live_set *set, uint64_t address, uint64_t bytes) {
    struct range wanted = {.address = address, .bytes = MAX(bytes, 1)};
    return RB_FIND(live_set, set, &wanted);
}

struct range *live_set_first(struct live_set *set) {
    return RB_MIN(live_set, set);
}

struct range *live_set_next(struct range *range) {
    return RB_NEXT(live_set, NULL, range);
}

void live_set_add(struct live_set *set, uint64_t address, uint64_t bytes, struct block *block) {
    struct range *range = resize_memory(NULL, sizeof *range);
    *range = (struct range){.address = address, .bytes = MAX(bytes, 1), .block = block};
    RB_INSERT(live_set, set, range);
}

void live_set_remove(struct live_set *set, struct range *range) {
    RB_REMOVE(live_set, set, range);
    free(range);
}
