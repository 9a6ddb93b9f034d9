// Keeps a trace within its budget. The start of the run and the newest events stay whole; what lies
// between is folded, a piece at a time, into a fixed number of folds.
#pragma once

#include "schema/trace_writer.h"

struct budget {
    uint64_t bytes; // 0 for no limit
    // Called now and then during a fold. It may add to the trace, and commit.
    void (*breathe)(struct trace_writer *trace);

    int64_t last_whole_chunk; // of the start
    int64_t last_folded_chunk;
};

// False if the trace is over its budget and no more of it can be folded.
bool budget_keep(struct budget *budget, struct trace_writer *trace);
// At the end. A job can outrun the folding for a moment, and this takes that room back.
void budget_settle(struct budget *budget, struct trace_writer *trace);
