#include "analyzer/replay/live_set.h"

#include "analyzer/support/containers.h"

// Ranges that overlap compare equal. Written with differences, since sums could wrap.
static int compare(const struct range *a, const struct range *b) {
    if (a->address < b->address)
        return b->address - a->address < a->bytes ? 0 : -1;
    return a->address - b->address < b->bytes ? 0 : 1;
}

RB_GENERATE_INTERNAL(range_tree, range, links, compare, __attribute__((unused)) static)

static struct range **guess_for(struct live_set *set, uint64_t address) {
    return &set->guesses[address * 0x9e3779b97f4a7c15 >> (64 - GUESS_BITS)];
}

struct range *live_set_guess(struct live_set *set, uint64_t address) {
    struct range *range = *guess_for(set, address);
    return range && range->address == address ? range : NULL;
}

struct range *live_set_find(struct live_set *set, uint64_t address, uint64_t bytes) {
    struct range *range = live_set_guess(set, address);
    if (range)
        return range;
    range = set->last_found;
    if (range && address - range->address < range->bytes)
        return range;
    range = RB_FIND(range_tree, &set->tree,
                    &((struct range){.address = address, .bytes = MAX(bytes, 1)}));
    set->last_found = range ?: set->last_found;
    return range;
}

struct range *live_set_find_first(struct live_set *set, uint64_t address, uint64_t bytes) {
    struct range *range =
        RB_NFIND(range_tree, &set->tree, &((struct range){.address = address, .bytes = 1}));
    return range && (range->address < address || range->address - address < bytes) ? range : NULL;
}

struct range *live_set_first(struct live_set *set) {
    return RB_MIN(range_tree, &set->tree);
}

struct range *live_set_next(struct range *range) {
    return RB_NEXT(range_tree, NULL, range);
}

struct range *live_set_add(struct live_set *set, uint64_t address, uint64_t bytes,
                           struct block *block) {
    struct range *range = resize_memory(NULL, sizeof *range);
    *range = (struct range){.address = address, .bytes = MAX(bytes, 1), .block = block};
    struct range *other = RB_INSERT(range_tree, &set->tree, range);
    if (other)
        free(range);
    else
        *guess_for(set, address) = range;
    return other;
}

void live_set_remove(struct live_set *set, struct range *range) {
    if (*guess_for(set, range->address) == range)
        *guess_for(set, range->address) = NULL;
    if (set->last_found == range)
        set->last_found = NULL;
    RB_REMOVE(range_tree, &set->tree, range);
    free(range);
}
