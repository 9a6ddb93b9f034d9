// The ranges of addresses alive at one moment. Ranges of one set never overlap.
#pragma once

#include <stdint.h>

#include <bsd/sys/tree.h>

struct block;

struct range {
    uint64_t address;
    uint64_t bytes; // at least 1
    struct block *block;
    RB_ENTRY(range) links;
};

RB_HEAD(range_tree, range);

#define GUESS_BITS 12

struct live_set {
    struct range_tree tree;
    // Ranges by a hash of their start, which is what most lookups are for.
    struct range *guesses[1 << GUESS_BITS];
    struct range *last_found;
};

// Some range that overlaps this one, or NULL.
struct range *live_set_find(struct live_set *set, uint64_t address, uint64_t bytes);
// The lowest of those.
struct range *live_set_find_first(struct live_set *set, uint64_t address, uint64_t bytes);
// Only among the newer ranges, and only one that starts there: a miss is quick.
struct range *live_set_guess(struct live_set *set, uint64_t address);
struct range *live_set_first(struct live_set *set);
struct range *live_set_next(struct range *range);

// Adds it and returns NULL; or, if it overlaps another, returns that one and adds nothing.
struct range *live_set_add(struct live_set *set, uint64_t address, uint64_t bytes,
                           struct block *block);
void live_set_remove(struct live_set *set, struct range *range);
