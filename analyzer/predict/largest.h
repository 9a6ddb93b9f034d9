// The search for the largest value of a setting with which a job fits. Each try is a whole run, so
// the next is aimed by the needs of those so far.
#pragma once

#include "analyzer/base/text.h"

#define LARGEST_VALUE 1000000000

struct search_try {
    int64_t value;
    int64_t total;
    int64_t least; // with which it would run, by emptying its cache
    int64_t peak_allocated;
    bool fits;
};

struct search {
    const char *name;
    int64_t low;
    int64_t high;
    int64_t offered;          // by the card
    struct search_try *tries; // an stb_ds array, in the order of their runs
    struct texts texts;
};

enum search_outcome {
    SEARCH_UNFINISHED,
    SEARCH_FOUND, // the next value up has been run too, or is beyond the bounds
    SEARCH_NONE_FITS,
    SEARCH_FLAT // the peak does not rise with the value
};

void search_deinit(struct search *search);

enum search_outcome search_outcome(const struct search *search);
// The value to try; 0 once there is an outcome.
int64_t search_next(const struct search *search);
// A larger one that is worth running at the same time as that; or 0.
int64_t search_beside(const struct search *search, int64_t next);
// Of those that were tried; 0 if none fitted.
int64_t search_largest(const struct search *search);
