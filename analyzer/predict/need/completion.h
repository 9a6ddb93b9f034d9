// Carries a step that died on to its end: as the pass before it went, or else as training goes.
#pragma once

#include "analyzer/predict/need/step_model.h"

// Adds the blocks that would have come, and gives the live ones their deaths. Returns the least
// that the job is sure to need: what it had reached, or its weights, gradients and optimizer state.
uint64_t step_model_complete(struct step_model *model);
