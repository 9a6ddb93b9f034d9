// The analyzer's commands, in the order in which help lists them.
#pragma once

#include "analyzer/cli/common/options.h"

#define EACH_COMMAND(X) \
    X(RUN) \
    X(SIMULATE) \
    X(REPORT) \
    X(TIMELINE) \
    X(WATCH) \
    X(INSPECT) \
    X(METRICS) \
    X(FIT) \
    X(SPLIT) \
    X(DIFF) \
    X(CHECK) \
    X(SUMMARIZE) \
    X(IMPORT) \
    X(EXPORT) \
    X(SQL) \
    X(DOCTOR) \
    X(HELP)

#define X(NAME) extern const struct command COMMAND_##NAME;
EACH_COMMAND(X)
#undef X

// Ends with NULL.
extern const struct command *const COMMANDS[];

// NULL if there is none, and `error` then suggests the nearest.
const struct command *command_named(const char *name, struct error *error);
