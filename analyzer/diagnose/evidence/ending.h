// How a run ended, and whether its recording reaches that far.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// Whether the job is known to be over, though it never closed its trace.
bool was_killed(const struct summary *run);
// Puts that into the headline.
void ending_explain(const struct summary *run, struct report *report);

// What is missing from the recording, as a clause; NULL if it is whole.
const char *why_not_whole(const struct summary *run);
