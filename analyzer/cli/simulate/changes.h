// Runs a job that does not fit again with each promising change, least troublesome first, and
// combines them if none is enough.
//
// The report says which changes apply, and how many bytes each acts on. The job's Python offers
// those that it can make. An offer is promising if the most that it can save is enough.
#pragma once

#include "analyzer/cli/simulate/tries.h"
#include "analyzer/report/report.h"
#include "analyzer/report/simulation.h"

// Puts what was measured into the report's changes. Each run is printed to `progress`, if that is
// not NULL.
void changes_try(struct report *report, const struct simulation *simulation, struct runner *runner,
                 FILE *progress);
