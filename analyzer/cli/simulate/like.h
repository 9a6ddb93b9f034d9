// `simulate --like`: the card and the allocator's settings of a recording, and never its command.
#pragma once

#include "analyzer/cli/common/analysis.h"
#include "analyzer/cli/simulate/simulator.h"

// Reads the recording, and sets the request's card, memory and context, and the environment. The
// caller deinitializes the analysis in any case.
bool like_read(const char *path, struct analysis *recorded, struct simulator_request *request,
               struct error *error);
