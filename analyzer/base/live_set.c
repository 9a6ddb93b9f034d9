#include "analyzer/base/live_set.h"

#include "analyzer/base/containers.h"

// Removed ranges leave the tree when they outnumber the live ones by this many.
#define SPARE_RANGES 8192

// Ranges whose rooms overlap compare equal. Written with differences, since sums could wrap.
static inline int compare(const struct range *a, const struct range *b) {
    if (a->address < b->address)
        return b->address - a->address < a->room ? 0 : -1;
    return a->address - b->address < b->room ? 0 : 1;
}

RB_GENERATE_INTERNAL(range_tree, range, links, compare, __attribute__((unused)) static)

static void take_out(struct live_set *set, struct range *range) {
    RB_REMOVE(range_tree, &set->tree, range);
    range->room = range->bytes = 0;
    set->count--;
    arrput(set->unused, range);
}

void live_set_deinit(struct live_set *set) {
    while (set->count)
        take_out(set, RB_ROOT(&set->tree));
    FOR_EACH (range, set->unused)
        free(*range);
    arrfree(set->unused);
}

COLD struct range *live_set_search(struct live_set *set, uint64_t address) {
    struct range *range =
        RB_FIND(range_tree, &set->tree, &((struct range){.address = address, .room = 1}));
    if (range)
        *live_set_guess_for(set, address) = range;
    return range;
}

// The first whose room ends after the address.
static struct range *first_from(struct live_set *set, uint64_t address) {
    return RB_NFIND(range_tree, &set->tree, &((struct range){.address = address, .room = 1}));
}

static bool starts_before_end(const struct range *range, uint64_t address, uint64_t bytes) {
    return range && (range->address < address || range->address - address < bytes);
}

static bool overlaps(const struct range *range, uint64_t address) {
    return range->bytes && (range->address >= address || address - range->address < range->bytes);
}

static struct range *first_live(struct range *range, uint64_t address, uint64_t bytes) {
    for (; starts_before_end(range, address, bytes); range = RB_NEXT(range_tree, NULL, range))
        if (overlaps(range, address))
            return range;
    return NULL;
}

struct range *live_set_first(struct live_set *set, uint64_t address, uint64_t bytes) {
    return first_live(first_from(set, address), address, bytes);
}

struct range *live_set_next(struct range *range, uint64_t address, uint64_t bytes) {
    return first_live(RB_NEXT(range_tree, NULL, range), address, bytes);
}

static void drop_removed(struct live_set *set) {
    for (struct range *range = RB_MIN(range_tree, &set->tree), *next; range; range = next) {
        next = RB_NEXT(range_tree, NULL, range);
        if (!range->bytes)
            take_out(set, range);
    }
}

// Returns a range that starts at the address and has the room, or else a live one in the way.
COLD static struct range *make_room(struct live_set *set, struct range *known, uint64_t address,
                                    uint64_t bytes) {
    struct range *place = NULL;
    for (struct range *range = known ?: first_from(set, address), *next;
         starts_before_end(range, address, bytes); range = next) {
        if (overlaps(range, address))
            return range;
        next = RB_NEXT(range_tree, NULL, range);
        if (range->address < address)
            range->room = address - range->address;
        else if (range->address == address)
            place = range;
        else
            take_out(set, range);
    }
    if (place) {
        place->room = MAX(place->room, bytes);
        return place;
    }
    if (set->count > 2 * set->live_count + SPARE_RANGES)
        drop_removed(set);
    place = arrlen(set->unused) ? arrpop(set->unused) : resize_memory(NULL, sizeof *place);
    *place = (struct range){.address = address, .room = bytes};
    RB_INSERT(range_tree, &set->tree, place);
    set->count++;
    return place;
}

struct range *live_set_add(struct live_set *set, uint64_t address, uint64_t bytes, void *owner) {
    struct range **guess = live_set_guess_for(set, address);
    struct range *range = *guess && address - (*guess)->address < (*guess)->room ? *guess : NULL;
    bytes = MAX(bytes, 1);
    if (!range || range->address != address || range->room < bytes)
        range = make_room(set, range, address, bytes);
    if (range->bytes)
        return range;
    range->bytes = bytes;
    range->owner = owner;
    *guess = range;
    set->live_count++;
    return NULL;
}
