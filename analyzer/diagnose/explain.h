// From a summary to a report: its facts, the diagnoses, and the verdict.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// The caller deinitializes the report, which does not refer to the summary.
void explain(const struct summary *run, struct report *report);
