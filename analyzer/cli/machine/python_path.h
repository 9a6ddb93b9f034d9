// Has each Python that the job starts load the tracer's helper first, through a sitecustomize in a
// folder of ours. Without it the helper starts only with CUDA, and never in a job that has none.
#pragma once

#include "schema/error.h"

bool python_path_add(const char *folder, struct error *error);
