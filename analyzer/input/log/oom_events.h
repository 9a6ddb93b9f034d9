// Writes an out-of-memory message as the events of a run that is one moment long.
#pragma once

#include "analyzer/input/log/oom_reader.h"
#include "schema/trace_writer.h"

void oom_events_write(const struct oom_reader *reader, struct trace_writer *out, uint64_t time_ns);

// For a log with no message: says how many lines it had, and how many were not understood.
void oom_events_account(const struct oom_reader *reader, struct trace_writer *out);
