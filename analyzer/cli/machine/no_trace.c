#include "analyzer/cli/machine/no_trace.h"

#include "analyzer/cli/machine/trial.h"
#include "schema/basics.h"

#define START "the job left no trace: "

// These run a job somewhere else, or with other variables.
static const char *const GO_BETWEENS[] = {"docker", "podman", "ssh",     "sudo", "sbatch",
                                          "qsub",   "bsub",   "kubectl", "tmux", "screen"};

void no_trace_explain(char **command, int status, bool was_loaded, struct error *error) {
    for (size_t i = 0; i < COUNT_OF(GO_BETWEENS); i++) {
        if (strcmp(basename(*command), GO_BETWEENS[i]) == 0) {
            fail(error, START "%s does not pass the tracer on. Put analyzer run inside it",
                 GO_BETWEENS[i]);
            return;
        }
    }
    if (was_loaded) {
        fail(error, START "it started CUDA, but never used a GPU, or no file could be made for it");
        return;
    }
    struct trial_result trial = trial_run(NULL);
    if (trial.stage == TRIAL_NO_DRIVER)
        fail(error, START "this machine has no NVIDIA driver (%s), and the job compiled no graph",
             trial.cause);
    else if (trial.stage == TRIAL_NO_DEVICE)
        fail(error,
             START "CUDA does not start here (%s). Check nvidia-smi and CUDA_VISIBLE_DEVICES",
             trial.cause);
    else if (status)
        fail(error, START "it ended with status %d before it used a GPU", status);
    else
        fail(error, START
             "a GPU is here, but the job never started CUDA with the tracer. Its framework may be "
             "a build for the CPU, or it may clear its environment. See analyzer doctor");
}
