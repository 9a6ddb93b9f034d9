// The compilers whose work a trace can hold. Their numbers are part of the file format.
#pragma once

// X(NAME, "the key in JSON", "what a sentence calls it")
#define ENGINES(X) \
    X(NONE, "", "") \
    X(CUDA_GRAPH, "cuda-graph", "CUDA") \
    X(MODULE, "module", "the driver") \
    X(JIT, "jit", "the driver's JIT") \
    X(NVRTC, "nvrtc", "NVRTC") \
    X(TORCH, "torch", "torch.compile") \
    X(TRITON, "triton", "Triton") \
    X(JAX, "jax", "JAX") \
    X(MINDSPORE, "mindspore", "MindSpore") \
    X(PADDLE, "paddle", "Paddle") \
    X(MEGENGINE, "megengine", "MegEngine") \
    X(CUPY, "cupy", "CuPy") \
    X(CUSTOM, "custom", "the job's own compiler")

enum engine {
#define X(NAME, key, title) ENGINE_##NAME,
    ENGINES(X)
#undef X
    ENGINE_LIMIT
};

struct engine_names {
    const char *key;
    const char *title;
};

static inline struct engine_names engine_names(enum engine engine) {
    static const struct engine_names NAMES[] = {
#define X(NAME, key, title) {key, title},
        ENGINES(X)
#undef X
    };
    return NAMES[engine];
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
