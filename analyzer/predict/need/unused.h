// The blocks that are alive at a step model's moment, long after their last use.
#pragma once

#include "analyzer/predict/need/step_model.h"

bool is_unused(const struct step_model *model, const struct block *block);
