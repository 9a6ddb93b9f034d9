// The words for why a graph is compiled again, and what to change.
#pragma once

#include "analyzer/replay/causes.h"

struct advice {
    const char *key; // for JSON
    const char *cause;
    const char *fix;
};

// `keeps_graphs` is for CUDA graphs that are never destroyed.
struct advice compile_advice(enum engine engine, enum cause cause, bool keeps_graphs);
