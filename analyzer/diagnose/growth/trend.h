// Whether a series is still climbing when its loop ends. Warm-up, a cache that fills and stops, a
// sawtooth and noise are all told from a leak here.
#pragma once

#include "analyzer/engine/summary/loop.h"

// Lazy state, a first evaluation and a larger batch each make one rise. Four are a pattern.
#define LEAST_RISES 4

enum trend_shape {
    TREND_FLAT,    // never rose, or rises and falls
    TREND_STOPPED, // rose for a while, then no more
    TREND_UNCLEAR, // still rising, but slowing, or too seldom to tell
    TREND_GROWING
};

struct trend {
    enum trend_shape shape;
    uint32_t rises;
    uint32_t first_window; // the one before the first rise
    uint32_t last_window;  // of the last rise
    uint64_t baseline;     // the floor before the first rise
    uint64_t top;          // the floor at the end
    // The recent rate: this much, between the starts of `from_window` and `last_window`.
    uint64_t gain;
    uint32_t from_window;
};

// A job that died has no more steps to show, so one rise fewer is enough.
struct trend trend_of(const uint64_t *floors, uint32_t count, bool job_died);
