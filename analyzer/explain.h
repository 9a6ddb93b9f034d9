// From its input to a report: survey, replay, diagnose, conclude.
#pragma once

#include "analyzer/import/input.h"
#include "analyzer/report.h"

// The caller deinitializes the report whether or not this succeeds.
bool explain(struct input input, struct report *report, struct error *error);
