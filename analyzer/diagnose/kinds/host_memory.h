// A job that dies for the host's memory leaves no message, or one that speaks of CUDA.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

bool host_ran_out(const struct summary *run, const struct report *facts);

// For a job for which it did.
struct oom host_failure(const struct summary *run, struct texts *texts);
