// Simulates a job at one value of a placeholder after another.
#pragma once

#include "analyzer/base/json.h"
#include "analyzer/predict/largest.h"

// Prints the JSON of `simulate` on stdout, and returns its status. It is called in a new process.
typedef int simulate_function(void *context, char **command, struct error *error);

// Reads NAME or NAME=LOW..HIGH, and checks that the command has {NAME}.
bool tries_prepare(struct search *search, const char *option, char **command, struct error *error);

// Until the search ends, or a try has no answer; `error` then says why. Returns the JSON of the
// largest try that fitted, or else of the last that had an answer, or NULL.
yajl_val tries_run(struct search *search, char **command, simulate_function *simulate,
                   void *context, struct error *error);
