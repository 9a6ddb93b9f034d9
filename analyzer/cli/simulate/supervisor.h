// Runs a simulated job to its end, follows its traces, and stops one that has no end.
#pragma once

#include "analyzer/cli/machine/traced_job.h"
#include "analyzer/cli/simulate/sandbox.h"
#include "analyzer/report/simulation.h"

struct supervision {
    const struct sandbox *sandbox; // with the whole command
    const char *notes_path;
    uint64_t steps; // after which to stop; or 0
    bool runs_whole_loops;
    bool keeps_stdout; // for ourselves: the job's goes to stderr
};

// Sets the simulation's ending, status and notes. False if the job could not be started. No process
// of the job is left.
bool supervise(const struct supervision *supervision, struct traced_job *job,
               struct simulation *simulation, struct error *error);
