// The arguments that `fit` and `split` share: runs at several sizes, a size to predict, and a
// limit.
#pragma once

#include "analyzer/commands/commands.h"
#include "analyzer/predict/fit.h"

struct sized_runs {
    struct fit_question question;
    bool as_json;
};

// `split` needs a limit, and may have one run with no size. The caller deinitializes the runs
// whether or not this succeeds.
bool sized_runs_read(struct sized_runs *runs, int argc, char **argv, bool is_split,
                     const char *example, struct error *error);
void sized_runs_deinit(struct sized_runs *runs);
