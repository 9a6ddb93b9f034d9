// One run of a job on the simulated card, from its start to its report.
#pragma once

#include "analyzer/cli/common/analysis.h"
#include "analyzer/cli/machine/traced_job.h"
#include "analyzer/cli/simulate/sandbox.h"
#include "analyzer/cli/simulate/simulator.h"

struct simulate_options {
    struct simulator_request request;
    struct sandbox sandbox; // only its settings
    const char *output;     // for the trace; or NULL
    size_t slot;            // among runs at the same time
    bool as_json;
};

struct simulated_run {
    struct simulation simulation;
    struct analysis analysis; // of the process that needs most
    struct traced_job job;
    struct sandbox sandbox;
};

// The caller deinitializes the run whether or not this succeeds.
bool simulated_run_make(struct simulated_run *run, const struct simulate_options *options,
                        struct error *error);
void simulated_run_deinit(struct simulated_run *run);

int exit_status_of(const struct simulation *simulation);
