// The compilers whose work a trace can hold. Their numbers are part of the file format.
#pragma once

#include <string.h>

#include "schema/frameworks.h"

// CUDA's own, and then each framework's.
enum compile_engine {
    ENGINE_NONE,
    ENGINE_CUDA_GRAPH,
    ENGINE_MODULE,
    ENGINE_JIT,
    ENGINE_NVRTC,
#define X(NAME, ...) ENGINE_##NAME,
    FRAMEWORKS(X)
#undef X
    ENGINE_LIMIT
};

static inline const struct framework *framework_of(enum compile_engine engine) {
    static const struct framework ROWS[] = {
        {.key = "", .title = ""},
        {.key = "cuda-graph", .title = "CUDA", .compiles_graphs = true},
        {.key = "module", .title = "the driver"},
        {.key = "jit", .title = "the driver's JIT", VALUE_IN_SOURCE},
        {.key = "nvrtc", .title = "NVRTC", VALUE_IN_SOURCE},
#define X(NAME, name, ...) {.key = #name, __VA_ARGS__},
        FRAMEWORKS(X)
#undef X
    };
    return &ROWS[engine];
}

enum compile_outcome {
    COMPILE_DONE,
    COMPILE_ABANDONED, // it failed, or there was nothing to compile
    COMPILE_REFUSED,   // the engine has reached its limit of recompiles
    COMPILE_VARIANT,   // an autotuner's further try at what it has just compiled
    COMPILE_OUTCOME_LIMIT
};

// A signature is a list of arguments with this between them. A tensor's is like "float32[8,64]".
#define SIGNATURE_SEPARATOR "; "
// How one starts that is only the digest of a kernel's source.
#define SOURCE_SIGNATURE "source #"
// How one starts that is only a log's key for the arguments.
#define OPAQUE_SIGNATURE "arguments #"

// ENGINE_NONE if no row has that key.
static inline enum compile_engine engine_called(const char *key) {
    enum compile_engine engine = ENGINE_LIMIT - 1;
    while (engine && strcmp(framework_of(engine)->key, key) != 0)
        engine--;
    return engine;
}

static inline const char *framework_name(enum compile_engine engine) {
    return framework_of(engine)->name ?: framework_of(engine)->title;
}
