// Whether a job that ran on a simulated card fits on the real one.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"
#include "analyzer/report/simulation.h"

// Gives the report its headline and its need's range, and the simulation its answer.
void answer_fit(const struct summary *run, struct report *report, struct simulation *simulation);

// For a job that allocated nothing.
const char *why_no_answer(struct simulation *simulation);

// Growth that has no end in sight, as that of a generation's cache has.
bool has_leak(const struct report *report);
