// Runs a job under `simulate`, in any of tools/env's environments.
#pragma once

#include "tests/support/job.h"

// Some of these environments run only in the sandbox, which would throw their bytecode away.
#define SIMULATE \
    "\"$BUILD/analyzer\" simulate --keep \"$(mkdir -p \"$PYTHONPYCACHEPREFIX\"; echo " \
    "\"$PYTHONPYCACHEPREFIX\")\" "

// What the last of them wrote to stderr.
static const char *simulated_output;

static inline json_t *answer_to(const char *command, int status) {
    struct outcome outcome = shell(command);
    cr_assert_eq(outcome.status, status, "%s\n" SHOWN "\n%.600s", command, outcome.err,
                 outcome.out);
    simulated_output = outcome.err;
    return parse(outcome.out);
}

static inline json_t *answer_of(const char *options, const char *job, int status) {
    return answer_to(format(SIMULATE "--json %s -- %s", options, job), status);
}

static inline const char *program_of(const char *environment, const char *name) {
    skip_if_quick();
    return format("\"$(dirname \"$(\"$SOURCE/tools/env\" %s)\")/%s\"", environment, name);
}
