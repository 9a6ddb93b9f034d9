// The words for why a graph is compiled again, and what to change.
#pragma once

#include "analyzer/diagnose/growth/recompilation.h"

struct advice {
    const char *key; // for JSON
    const char *cause;
    const char *fix;
};

struct advice compile_advice(const struct recompilation *recompilation);
