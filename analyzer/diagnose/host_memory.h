// A job that dies for the host's memory leaves no message, or one that speaks of CUDA.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// If that is how this one ended, it becomes the verdict of a finished report.
void host_memory_explain(const struct summary *run, struct report *report);
