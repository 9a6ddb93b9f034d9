// The phase of the job, the layer and the library's line that a stack is in.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// `layer` may be 0.
struct whereabouts whereabouts_of(const struct summary *run, uint32_t stack, uint64_t layer,
                                  struct texts *texts);

// To each finding that has none, from its blocks at the end of the run.
void whereabouts_add(const struct summary *run, struct finding *findings, struct texts *texts);
