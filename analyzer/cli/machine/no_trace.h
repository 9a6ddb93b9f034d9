// Why a job that `analyzer run` started has left no trace.
#pragma once

#include "schema/error.h"

// Sets the error. `was_loaded` is whether the tracer started in any of the job's processes.
void no_trace_explain(char **command, int status, bool was_loaded, struct error *error);
