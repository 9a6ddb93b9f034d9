// A tensor's type and sizes.
#pragma once

#include "analyzer/base/text.h"

#define MAX_SHAPE_DIMENSIONS 12

struct shape {
    char dtype[24]; // empty if neither it nor the sizes are known
    size_t dimensions;
    int64_t sizes[MAX_SHAPE_DIMENSIONS];
};

// The first in a trace's string, such as "float32[32,512] bool[32]".
struct shape shape_in(const char *text);
// Where the next begins; NULL after the last.
const char *shape_after(const char *text);

double shape_elements(const struct shape *shape);
// "float32 [32, 512]"; NULL if it is not known.
const char *shape_text(const struct shape *shape, struct texts *texts);
