// Runs a command as if we were not in between.
#pragma once

#include "schema/error.h"

// `status` is what a shell would give. False if the command could not be started.
bool job_run(char **command, int *status, struct error *error);
