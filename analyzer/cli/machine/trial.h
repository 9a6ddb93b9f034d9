// Uses the GPU for a moment, in a process of its own, to see what this machine really does.
#pragma once

#include <stdbool.h>

enum trial_stage {
    TRIAL_NO_DRIVER,
    TRIAL_NO_DEVICE, // the driver loads, but does not start
    TRIAL_STARTED,
    TRIAL_ALLOCATED
};

struct trial_result {
    enum trial_stage stage;
    int driver_version; // 12040 for CUDA 12.4
    int devices;
    char cause[256]; // of getting no further
};

// `variables` are NAME=value, up to a NULL. With NULL for them all, it runs untraced, and makes no
// context.
struct trial_result trial_run(char *const *variables);
