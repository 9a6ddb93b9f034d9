// The variables that hold most at the end of a recording, whether or not they grow.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

void last_holders_add(const struct summary *run, struct report *report);
