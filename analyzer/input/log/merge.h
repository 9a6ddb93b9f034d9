// Makes one trace of what was read from logs and, if there is one, the job's own trace.
// Of each engine it takes the compiles of one process, from whichever input has more of them.
#pragma once

#include "analyzer/input/log/log_sink.h"
#include "schema/trace_reader.h"

// `logged` is the trace that the sink wrote. `recorded` may be NULL.
bool merge_logs(const struct log_sink *sink, const struct trace *logged,
                const struct trace *recorded, struct trace_writer *out, struct error *error);

// When the recorded job started, on the clock of its logs.
int64_t merge_local_start_ns(const struct trace *recorded);
