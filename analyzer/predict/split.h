// Where to cut a model so that each part fits on a card of its own.
#pragma once

#include "analyzer/predict/fit.h"

struct split_part {
    const char **layers; // as named_modules() gives them, in the order in which they run
    double parameter_bytes;
    double peak_allocated; // with what crosses its cuts
    double output_bytes;   // that go to the next part; NAN for the last
    bool fits;
};

// Arrays are stb_ds's, and all text belongs to `texts`.
struct split {
    const char *model;
    uint64_t limit;
    double overhead; // on each card; NAN if it was not measured
    bool fits;       // all of the parts
    struct split_part *parts;
    const char **warnings;
    bool is_simulated;
    struct texts texts;
};

// As few parts as will do, as even as can be: for the question's one run, or where it has sizes,
// for the size that it asks about. The caller deinitializes the split whether or not this succeeds.
bool split_answer(struct fit_question question, struct split *split, struct error *error);
void split_deinit(struct split *split);
