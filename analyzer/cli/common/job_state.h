#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/output/render.h"

// Whether the job that is writing this trace is still running.
enum job_state job_state_of(const struct summary *run, const struct report *report);
