// What the parts of the simulated cuDNN share.
#pragma once

#include "simulator/math/library.h"

enum {
    STATUS_BAD_PARAM = 2000,
    STATUS_ALLOC_FAILED = 4004,
    STATUS_EXECUTION_FAILED = 5000
};

struct handle {
    CUstream stream;
};

#define MAX_DIMENSIONS 8

struct tensor {
    int type;
    int rank;
    int sizes[MAX_DIMENSIONS];
};

// A tensor comes as its descriptor, then its data.
#define TENSOR(name) void *name##_descriptor, void *name

#define RUN(kernel, handle, ...) \
    (LAUNCH(kernel, (handle)->stream, __VA_ARGS__) ? STATUS_EXECUTION_FAILED : STATUS_SUCCESS)
