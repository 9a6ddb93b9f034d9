// The ranges of addresses alive at one moment. Ranges of one set never overlap.
// A pool hands out the same addresses in every step, so a range that is removed keeps its place in
// the tree, and the next block there seldom has to search for it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <bsd/sys/tree.h>

#include "schema/basics.h"

struct range {
    uint64_t address;
    uint64_t bytes; // 0 once it is removed
    uint64_t room;  // no other range starts within this; 0 once it has left the tree
    void *owner;
    RB_ENTRY(range) links;
};

RB_HEAD(range_tree, range);

#define GUESS_BITS 14

struct live_set {
    struct range_tree tree;
    size_t count; // in the tree
    size_t live_count;
    struct range **unused; // an stb_ds array. None is freed, so an old guess is safe to test.
    struct range *guesses[1 << GUESS_BITS]; // by a hash of an address that was last found there
};

void live_set_deinit(struct live_set *set);

static inline struct range **live_set_guess_for(struct live_set *set, uint64_t address) {
    return &set->guesses[hash_bits(address, GUESS_BITS)];
}

// The range that starts there, if that address has been in recent use: a miss is quick.
static inline struct range *live_set_guess(struct live_set *set, uint64_t address) {
    struct range *range = *live_set_guess_for(set, address);
    return range && range->address == address && range->bytes ? range : NULL;
}

// For live_set_find: the range whose room holds the address, alive or not.
struct range *live_set_search(struct live_set *set, uint64_t address);

// The range that holds this address, or NULL.
static inline struct range *live_set_find(struct live_set *set, uint64_t address) {
    struct range *range = *live_set_guess_for(set, address);
    if (!range || address - range->address >= range->room)
        range = set->live_count ? live_set_search(set, address) : NULL;
    return range && address - range->address < range->bytes ? range : NULL;
}

// The lowest range that overlaps these addresses, and then each next one; or NULL.
struct range *live_set_first(struct live_set *set, uint64_t address, uint64_t bytes);
struct range *live_set_next(struct range *range, uint64_t address, uint64_t bytes);

#define EACH_RANGE(range, set, address, bytes) \
    for (struct range *range = live_set_first(set, address, bytes); range; \
         range = live_set_next(range, address, bytes))

// Adds it and returns NULL; or, if it overlaps another, returns that one and adds nothing.
struct range *live_set_add(struct live_set *set, uint64_t address, uint64_t bytes, void *owner);

// The range can still be given to live_set_next, until another is added.
static inline void live_set_remove(struct live_set *set, struct range *range) {
    range->bytes = 0;
    set->live_count--;
}
