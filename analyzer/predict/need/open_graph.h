// A step that calls its model again and again before one backward pass, and died on the way. That
// looks like a leak, but detaching would break the training.
#pragma once

#include "analyzer/predict/need/step_model.h"

struct open_graph {
    uint64_t bytes;   // 0 if the job did not die that way
    uint32_t holder;  // 0 if no scan met the graph
    bool has_trained; // earlier steps did the same, and had their backward pass
};

struct open_graph open_graph_of(const struct step_model *model);
