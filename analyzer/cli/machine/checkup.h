// What this machine has, and what a job would have recorded on it. All of it is tried, not guessed.
#pragma once

#include <stdio.h>

#include "analyzer/base/text.h"
#include "analyzer/cli/machine/trial.h"

// Text that is NULL was not found. Arrays are stb_ds's.
struct checkup {
    const char *tracer;
    struct trial_result trial;
    const char *device;
    const char *cupti;
    bool has_driver_calls;
    bool has_nvml;
    bool is_simulated;
    const char **troubles; // in the tracer's own words

    const char *python;
    bool has_python_lines;
    const char **frameworks;
    const char **wheel_cuptis;
    struct texts texts;
};

// `python` is a command, or NULL for the first on the path.
void checkup_take(struct checkup *checkup, const char *python);
void checkup_deinit(struct checkup *checkup);

void render_checkup(const struct checkup *checkup, FILE *out);
