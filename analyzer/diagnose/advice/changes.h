// The changes that apply to a PyTorch job, by its tensors and its facts, each with the bytes that
// it acts on. What each would save is for `simulate` to measure.
#pragma once

#include "analyzer/diagnose/evidence/evidence.h"

// An stb_ds array: those that act on much of the memory, from the least trouble to the most; and
// then the others, largest first.
struct change_advice *changes_that_apply(const struct evidence *evidence, struct texts *texts);

// Whether it acts on so much that it is worth calling the fix.
bool change_is_promising(const struct evidence *evidence, const struct change_advice *change);
