// A trace's name belongs to the newest run. The trace that had it is kept beside it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// As in trace.old-20270131-093000.250.db, after the time of its last write.
#define OLD_TRACE_MARK ".old-"

// Renames the trace at `path`, if it was last written before that time and its job is over. Any
// number of processes may try at once.
void old_trace_set_aside(const char *path, uint64_t before_unix_ns);
