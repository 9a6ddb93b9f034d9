// Why a graph was compiled again, going by what changed since the last time.
#pragma once

#include "analyzer/base/text.h"
#include "schema/trace_reader.h"

struct summary;

enum cause {
    CAUSE_UNKNOWN,
    CAUSE_SHAPE,     // of a tensor; or its type
    CAUSE_VALUE,     // in Python, or written into a kernel's source
    CAUSE_ARGUMENTS, // one of those two, from a log that does not say which
    CAUSE_REBUILT,   // the function or network is a new object
    CAUSE_SAME,      // nothing that was recorded changed
    CAUSE_LIMIT
};

// Two compiles of one graph, running. The texts are rows of `strings`.
struct change {
    uint32_t old_signature;
    uint32_t new_signature;
    uint32_t reason;
    bool is_new_object;
};

enum cause cause_of(const struct trace *trace, enum compile_engine engine, struct change change);

// The engine's own reason, or the arguments that differ. NULL if there is nothing to show.
const char *change_text(const struct summary *run, struct change change, struct texts *texts);
