// Whether a simulated job allocated as a recorded one did, as far as that one got.
//
// Loops are shortened in the one and not in the other, so what is compared is the first time that
// each line asks for each size, and what was alive then.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"
#include "analyzer/report/simulation.h"

void agreement_add(const struct summary *recorded, const struct report *recorded_report,
                   const struct summary *simulated, const struct report *simulated_report,
                   struct simulation *simulation);
