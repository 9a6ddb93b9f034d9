// The processes on this machine that are being recorded.
#pragma once

#include <sys/types.h>

#include "schema/error.h"
#include "schema/inspection.h"

struct running_job {
    pid_t pid;
    struct inspection *page;
    uint32_t request;
    char path[PATH_MAX];
};

// Adds that process to an stb_ds array; or, for a launcher, all such processes below it.
bool running_jobs_find(pid_t pid, struct running_job **jobs, struct error *error);
void running_jobs_destroy(struct running_job *jobs);

void running_job_ask(struct running_job *job);
// For the scan and the commit. A job that ends meanwhile has answered too.
bool running_job_wait(const struct running_job *job, struct error *error);
