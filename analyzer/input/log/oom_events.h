// Writes an out-of-memory message as the events of a run that is one moment long.
#pragma once

#include "analyzer/input/log/oom_reader.h"
#include "schema/trace_writer.h"

void oom_events_write(const struct oom_reader *reader, struct trace_writer *out, uint64_t time_ns);
