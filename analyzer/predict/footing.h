// What `fit` and `split` both take from a run before they reckon with its blocks.
#pragma once

#include "analyzer/recording.h"
#include "analyzer/report.h"

// Predictions keep this share of a limit free: a real run never repeats the recorded one exactly.
#define HEADROOM 0.02

struct footing {
    enum verdict verdict;
    double peak_allocated;
    double overhead; // of its costliest device, with the driver's own; NAN if it was not measured
    bool is_simulated;
};

// Adds to `warnings` whatever makes the run a poor basis. False if it has no blocks at all.
bool footing_of(const struct recording *recording, struct footing *footing, const char ***warnings,
                struct texts *texts, struct error *error);

// What a card of `limit` bytes leaves for blocks.
uint64_t footing_room(const struct footing *footing, uint64_t limit);
