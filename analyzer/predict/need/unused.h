// The blocks that are alive at a step model's moment, long after their last use: a whole step has
// passed with no kernel or copy touching them. So is what the current pass has not touched, unless
// it is being trained or may be waiting for the loss or the backward pass; and all of an earlier
// model, if the job dies while it loads the next.
#pragma once

#include "analyzer/predict/need/step_model.h"

struct use_horizon {
    const struct step_model *model;
    const struct pass *pass; // at the moment; NULL if nothing can be called unused
    const struct layer *running;
    uint64_t loaded;    // when that model's first weight was made
    uint64_t reloading; // if the job died loading more, after a model had run: when that began
};

struct use_horizon use_horizon_of(const struct step_model *model);
bool is_unused(const struct use_horizon *horizon, const struct block *block);
