// Which block of one run is which of another, when the program is the same and its size is not.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/predict/demand.h"

// The blocks that one operation of one layer makes for one purpose, step after step.
struct match {
    uint64_t key;
    uint32_t *blocks; // an stb_ds array, by birth
    // Where each training pass's begin among them. A kernel may need scratch memory only at larger
    // sizes, and that must not shift the blocks of later passes.
    uint32_t *starts;
    uint32_t last_pass;
};

// A script is often edited between two runs. Where `value` is over 0, a function's lines differ.
struct moved_function {
    uint64_t key;
    int64_t value;
};

// From an stb_ds array, to an stb_ds map.
struct moved_function *find_moved_functions(const struct summary *const *runs);

// An stb_ds map, whose keys mean the same in every run of a program.
struct match *matches_of(const struct summary *run, struct moved_function *moved);
// The share of their keys that two runs do not have in common.
double matches_difference(const struct match *first, struct match *second);
void matches_destroy(struct match *matches);

// The block at this place among those of one pass, or NULL.
const uint32_t *match_block(const struct match *match, size_t pass, size_t place);
