// The plain facts of a run, and what its trace lacks.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

void run_facts_add(const struct summary *run, struct report *report);
