// Whether a job that ran on a simulated card fits on the real one.
#pragma once

#include "analyzer/report/report.h"
#include "analyzer/report/simulation.h"

// Gives the report its headline and its need's range, and the simulation its answer.
void answer_fit(struct report *report, struct simulation *simulation);

// For a job that allocated nothing.
const char *why_no_answer(struct simulation *simulation);

// For a job that does not fit with the largest shapes that were assumed, and does with the
// smallest.
void answer_both_ends(struct report *report, struct simulation *simulation, int64_t least_total);
