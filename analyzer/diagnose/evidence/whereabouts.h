// The phase of the job, the layer and the library's line that a stack is in.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// `layer` may be 0.
struct whereabouts whereabouts_of(const struct summary *run, uint32_t stack, uint64_t layer,
                                  struct texts *texts);

// Of a finding's largest line. It has a layer if all that line's live blocks are in one.
struct whereabouts whereabouts_of_finding(const struct summary *run, const struct finding *finding,
                                          struct texts *texts);
