// From a file to a report: survey, replay, diagnose, conclude.
#pragma once

#include "analyzer/report.h"
#include "schema/error.h"

// The caller deinitializes the report whether or not this succeeds.
bool explain(const char *path, struct report *report, struct error *error);
