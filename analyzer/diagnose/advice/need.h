// The report's `need` and `changes`.
#pragma once

#include "analyzer/diagnose/kinds/diagnoses.h"

// Makes the forecast. The report has its ledgers and its failure, which this may see in a new
// light.
void need_add(struct evidence *evidence, struct report *report);

// Once there are findings. Those about the peak get the best change for their fix.
void changes_add(const struct evidence *evidence, struct report *report);
