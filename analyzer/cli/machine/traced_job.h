// The variables and the private folder through which a job that we start is recorded.
#pragma once

#include <limits.h>
#include <stdio.h>

#include "schema/error.h"

struct traced_job {
    char folder[PATH_MAX];
    FILE *list;      // to which each process adds its trace's name
    char **traces;   // an stb_ds array
    bool was_loaded; // the tracer, in some process
};

// Sets our own environment, for the job to inherit. The caller deinitializes it in any case.
bool traced_job_init(struct traced_job *job, struct error *error);
// `name` may be relative, and have %p and the like. `folder` is taken as it is.
void traced_job_set_output(const char *folder, const char *name);
// Adds those that have been begun since the last call.
void traced_job_find_traces(struct traced_job *job);
// Removes the folder, with all that is in it.
void traced_job_deinit(struct traced_job *job);

void remove_with_contents(const char *folder);
