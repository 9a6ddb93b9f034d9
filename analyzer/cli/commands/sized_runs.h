// The arguments that `fit` and `split` share: runs at several sizes, a size to predict, and a
// limit.
#pragma once

#include "analyzer/cli/commands/commands.h"
#include "analyzer/engine/recording.h"
#include "analyzer/predict/fit.h"

#define SIZED_RUNS_OPTIONS(limit_help) \
    OPTIONS({.name = "sizes", \
             .key = 's', \
             .value = "A,B...", \
             .help = "each run's size, in the order of the traces"}, \
            {.name = "predict", .key = 'p', .value = "SIZE", .help = "the size to answer for"}, \
            {.name = "limit", .key = 'l', .value = "BYTES", .help = limit_help}, \
            {.name = "card", \
             .key = 'c', \
             .value = "NAME", \
             .help = "the same, by a name such as A100-40GB"}, \
            JSON_OPTION)

struct sized_runs {
    struct fit_question question;
    struct recording *recordings; // an stb_ds array
    bool as_json;
};

// `split` needs a limit, and may have one run with no size. The caller deinitializes the runs
// whether or not this succeeds.
bool sized_runs_read(struct sized_runs *runs, const struct command *command, int argc, char **argv,
                     struct error *error);
void sized_runs_deinit(struct sized_runs *runs);
