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

RB_HEAD(live_set, range);

// Some range that overlaps this one, or NULL.
struct range *live_set_find(struct live_set *set, uint64_t address, uint64_t bytes);
struct range *live_set_first(struct live_set *set);
struct range *live_set_next(struct range *range);

// The range must overlap none in the set.
void live_set_add(struct live_set *set, uint64_t address, uint64_t bytes, struct block *block);
void live_set_remove(struct live_set *set, struct range *range);
