// Where another tool's file has several processes, the report's totals are of them all. This lists
// each one's part, and names one that grows.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

void processes_explain(const struct summary *run, struct report *report);
