// Whether a run got no further than a pass or two through its model. What repeats in such a run is
// layers, and each layer keeping its activations looks just like each step leaking.
#pragma once

#include "analyzer/replay/sites.h"

struct layer_survey {
    struct layer_place *places; // an stb_ds map
    uint64_t last_key;
    uint64_t visits;
    uint64_t repeated_places;

    // Where layers have no instances, passes are counted by the stack of each one's first block.
    struct layer_place *openings;
    uint32_t opening; // 0 between passes
    uint64_t passes;
    uint64_t most_repeats;
};

void layer_survey_add(struct layer_survey *survey, const struct event *event,
                      const struct site *site);
void layer_survey_deinit(struct layer_survey *survey);

bool layer_survey_is_shallow(const struct layer_survey *survey);
