// Copies a trace's small tables into one that is being written.
#pragma once

#include "schema/trace_reader.h"
#include "schema/trace_writer.h"

// All of them, into a trace that has no rows yet.
void trace_copy_tables(const struct trace *trace, struct trace_writer *out);
// Only its notices, strings, frames and stacks, after so many frames and stacks of another's.
void trace_copy_rows(const struct trace *trace, struct trace_writer *out, uint32_t frame_offset,
                     uint32_t stack_offset);
