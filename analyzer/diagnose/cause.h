// From what the diagnoses found to the report's findings: the cause first, and its changes.
#pragma once

#include "analyzer/diagnose/evidence/evidence.h"

// Takes an stb_ds array over, and gives those that stand, in their order.
struct finding *findings_in_order(const struct evidence *evidence, struct finding *found);

// An stb_ds array, best first: the fixes of those findings that free memory, and then the changes
// that apply to the job.
struct change_advice *changes_in_order(const struct evidence *evidence,
                                       const struct finding *findings, struct texts *texts);
