// Whether a setting of PyTorch's allocator would have helped, by a replay of the run's requests.
#pragma once

#include "analyzer/diagnose/kinds/diagnoses.h"

// Adds each setting's outcome to the finding, and returns the advice in words. NULL if the pool is
// not PyTorch's, or if the model does not reproduce this run and so cannot be trusted with another.
const char *settings_advice_add(const struct evidence *evidence, struct finding *finding,
                                struct findings *found);
