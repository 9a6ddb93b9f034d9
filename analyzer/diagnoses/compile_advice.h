// The words for why a graph is compiled again, and what to change.
#pragma once

#include "analyzer/diagnoses/storms.h"

struct advice {
    const char *key; // for JSON
    const char *cause;
    const char *fix;
};

struct advice compile_advice(const struct storm *storm);
