// The report's list of tensors, and of the pools that hold much that is idle.
#pragma once

#include "analyzer/diagnose/evidence/live_tensors.h"
#include "analyzer/report/report.h"

void tensors_add(const struct live_tensors *live, struct report *report);

#define GRAPH_POOLS "the private pools of CUDA graphs"
