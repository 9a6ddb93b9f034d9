// The stretches of a trace that were folded to keep it within its budget. The tracer does not know
// what a step is, so the steps in each are worked out here: from a site that the rest of the trace
// shows to come equally often in every step.
#pragma once

#include "analyzer/replay/steps.h"

// The least that one stack's blocks came to during a fold.
struct fold_floor {
    uint64_t bytes;
    uint32_t stack;
    uint8_t device;
    uint8_t origin;
};

struct fold {
    uint64_t first_work;
    uint64_t work;
    uint64_t steps;
    uint64_t first_ns;
    uint64_t last_ns;
    struct fold_floor *floors; // an stb_ds array
};

// An stb_ds array, with the steps that this marker would have counted from `first_work` on.
bool folds_find(const struct trace *trace, const struct site *sites, struct step_marker marker,
                uint64_t first_work, struct fold **folds, struct error *error);
void folds_destroy(struct fold *folds);

// Whether the events after this one are inside a fold, given whether those before were.
static inline bool is_folded_after(const struct event *event, bool was_folded) {
    return event->kind == EVENT_FOLD_BEGIN || (was_folded && event->kind != EVENT_FOLD_END);
}
