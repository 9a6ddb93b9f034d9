// The plain facts of a run, and what its trace lacks.
#pragma once

#include "analyzer/replay/replay.h"
#include "analyzer/report.h"

// `replays` has one for each phase.
void summarize(const struct replay *replays, size_t count, struct report *report);
