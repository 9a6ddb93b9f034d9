// Whether a series leaks: whether what it has gained stays, for longer than anything that it has
// ever given back, while more keeps coming. It knows nothing of steps.
//
// It grows if its old memory has risen four times, or three times evenly or before a failure; has
// not since been calm, as a full cache is; and is not slowing, as one that fills at random is.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "analyzer/engine/summary/series.h"

// Lazy state and a first evaluation each make one rise. Three are a pattern.
#define LEAST_RISES 3

enum trend_shape {
    TREND_FLAT,    // never rose, or rises and falls
    TREND_STOPPED, // rose for a while, then no more
    TREND_UNCLEAR, // still rising, but slowing, or too seldom to tell
    TREND_GROWING
};

// A level, and how far the job had got: in work, or any other measure that only rises.
struct trend_point {
    uint64_t at;
    uint64_t tick;
    uint64_t amount;
};

struct trend {
    enum trend_shape shape;
    // The rises that are old enough to count, each with the amount that has stayed since. Those
    // that come close together are one.
    uint32_t rises;
    struct trend_point first;
    struct trend_point last;
    uint64_t pause; // the longest between two recent ones
    // Two of them between which the recent rate is fair to measure, and the one before the second.
    struct trend_point from;
    struct trend_point before_to;
    struct trend_point to;
    struct trend_point cleanup; // if the series had a single long fall: when, and by how much
};

struct trend_input {
    const struct trend_point *points;
    size_t count;
    uint64_t end;
    uint64_t brief; // the points may lack a rise and fall that took less than this
    bool has_died;  // so there is no waiting for more evidence
};

struct trend trend_of(struct trend_input input);
