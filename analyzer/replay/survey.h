// The first pass over a trace: which loops the job ran, where its teardown begins, and whatever
// was reported late.
#pragma once

#include "analyzer/replay/folds.h"
#include "analyzer/replay/pool_sizes.h"
#include "analyzer/replay/pool_survey.h"
#include "analyzer/replay/step_survey.h"

// A stretch of the run with one kind of step, measured in work done.
struct phase {
    struct step_marker marker;
    uint64_t first_work;
    uint64_t end_work;
    bool has_only_layers;
    struct fold *folds;
};

#define MAX_PHASES 2

struct survey {
    // The main loop; and what follows it, such as a final evaluation, if that is long.
    struct phase phases[MAX_PHASES];
    size_t phase_count;
    uint64_t work;
    uint64_t teardown; // the index of its first event
    struct pool_sizes pool_sizes;
    struct pool_survey pools;
};

bool survey_trace(const struct trace *trace, const struct site *sites, struct survey *survey,
                  struct error *error);
void survey_deinit(struct survey *survey);
