// What the kernels say of a group's blocks: which wrote them, and which used them last.
#pragma once

#include "analyzer/diagnose/growth/growth.h"

// Sets the finding's `kernels` and `kernel_evidence`. Returns whether the blocks are still being
// used in steps after their own.
bool kernel_evidence_add(const struct group *group, struct finding *finding, struct texts *texts);
