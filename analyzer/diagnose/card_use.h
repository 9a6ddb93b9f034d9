// The whole report for a recording that has only samples of each card's use.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// In place of `diagnose` and `conclude`.
void card_use_explain(const struct summary *run, struct report *report);
