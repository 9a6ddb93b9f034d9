// What a simulated run did not reach, and what it had to assume.
#pragma once

#include "analyzer/report/report.h"
#include "analyzer/report/simulation.h"

void caveats_add(const struct report *report, struct simulation *simulation);

// Of the calls that the simulated card refused, with no full stop; NULL if there were none.
const char *unsupported_text(struct simulation *simulation);
// Likewise, of what the sandbox kept off the network.
const char *refusals_text(struct simulation *simulation);
