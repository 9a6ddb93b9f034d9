// The answer for an inference server, which fills any card on purpose: whether it starts, and what
// its cache holds.
#pragma once

#include "analyzer/report/simulation.h"

// From the simulation's notes. A job that also trains is a server only if that does not start.
void serving_read(struct simulation *simulation);

// The sentences that follow "Fits: " or "Does not fit: ".
const char *serving_text(const struct serving *serving, const char *card, struct texts *texts);
