// The reports of many traces and summaries. Traces are read in parallel, a process for each core.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"
#include "schema/error.h"

// All three are stb_ds arrays. The logs are laid beside each trace.
struct gathering {
    char **paths;
    char **logs;
    const struct requested_moment *moments;
};

// Adds to an stb_ds array. One that cannot be read does not stop the rest; then this is false, and
// `error` names the first few.
bool gather_reports(struct gathering gathering, struct report **reports, struct error *error);
void reports_destroy(struct report *reports);
