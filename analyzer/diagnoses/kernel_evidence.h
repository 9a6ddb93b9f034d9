// What the kernels say of a group's blocks: which wrote them, and which used them last.
#pragma once

#include "analyzer/diagnoses/growth.h"

// Sets the finding's `kernels` and `kernel_evidence`. Returns whether the blocks are still being
// used in steps after their own.
bool kernel_evidence_add(const struct group *group, struct finding *finding, struct texts *texts);

// A kernel's name, or "memcpy" or "memset".
const char *use_name(const struct trace *trace, uint32_t use, struct texts *texts);
