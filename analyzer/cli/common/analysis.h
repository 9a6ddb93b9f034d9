// An input with its report.
#pragma once

#include "analyzer/engine/recording.h"
#include "analyzer/report/report.h"

struct analysis {
    struct recording recording;
    struct report report;
};

// The caller deinitializes it whether or not this succeeds.
bool analysis_make(struct analysis *analysis, struct input input, struct summary_contents contents,
                   struct error *error);
void analysis_deinit(struct analysis *analysis);
