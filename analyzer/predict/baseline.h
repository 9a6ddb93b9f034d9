// What `fit` and `split` both take from a run before they reckon with its blocks.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// Predictions keep this share of a limit free: a real run never repeats the recorded one exactly.
#define HEADROOM 0.02

// A run's summary, with its history, and its report.
struct explained_run {
    const struct summary *summary;
    struct report report;
};

struct baseline {
    enum verdict verdict;
    double peak_allocated;
    double overhead; // of its costliest device, with the driver's own; NAN if it was not measured
    bool is_simulated;
};

// Adds to `warnings` whatever makes the run a poor basis. False if it has no blocks at all.
bool baseline_of(const struct explained_run *explained, struct baseline *baseline,
                 const char ***warnings, struct texts *texts, struct error *error);

// What a card of `limit` bytes leaves for blocks.
uint64_t baseline_room(const struct baseline *baseline, uint64_t limit);
