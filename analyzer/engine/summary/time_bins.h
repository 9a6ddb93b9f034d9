// A run over time, for a timeline: a bounded number of equal bins, which widen as it goes on. A bin
// keeps its highest moment and counts its events, so it hides neither a peak nor a failure.
#pragma once

#include "analyzer/engine/summary/ledger.h"
#include "schema/tables.h"

// The ledger's lines that add up to what is used.
#define LAYER_COUNT LINE_USED

// X(NAME, label)
#define LANES(X) \
    X(STEPS, "steps") \
    X(KERNELS, "kernels") \
    X(RANGES, "ranges") \
    X(COMPILES, "compiles") \
    X(RETRIES, "retries") \
    X(FAILURES, "failures")

enum lane {
#define X(NAME, label) LANE_##NAME,
    LANES(X)
#undef X
    LANE_LIMIT
};

#define X(NAME, label) label,
static const char *const LANE_NAMES[] = {LANES(X)};
#undef X

// A device's memory at one moment.
struct memory_state {
    uint64_t tick;
    uint64_t allocated;
    uint64_t reserved;
    double layers[LAYER_COUNT]; // NAN if unknown
    double used;
};

struct memory_bin {
    uint64_t index;
    struct memory_state most_allocated;
    struct memory_state last;
    uint64_t most_reserved;
    double most_used;
};

struct lane_bin {
    uint64_t index;
    uint64_t count;
    uint64_t start_ns; // the earliest that one of them began, if it took time
    // Of the last.
    uint32_t name;
    uint32_t stack;
    uint64_t bytes;
};

// The arrays are stb_ds's, and have only the bins in which something happened. Bin 0 has the state
// at `from_ns`. Steps have no bins.
struct time_bins {
    uint64_t from_ns;
    uint64_t bin_ns;
    struct memory_bin *memory[TRACE_MAX_DEVICES];
    struct lane_bin *lanes[LANE_LIMIT];
};
