// Follows every thread of the job under ptrace, and hands each stopped call to its handler.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// The job and all that it starts die with us from now on.
bool monitor_attach(pid_t job);
// Until the job's first process has ended. Gives its wait status.
int monitor_run(pid_t job);
// Kills every process that is left, and waits for them.
void monitor_end_all(void);
