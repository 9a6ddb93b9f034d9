// cuRAND. A generator takes device memory for its states at its first use, not when it is made.
#include "simulator/math/library.h"

enum {
    STATUS_ALLOCATION_FAILED = 102,
    STATUS_LAUNCH_FAILURE = 201
};

// XORWOW runs 4,096 states of 48 bytes side by side.
#define STATE_BYTES (4096 * 48UL)

struct generator {
    CUdeviceptr states;
    CUstream stream;
    bool is_seeded;
};

int curandCreateGenerator(struct generator **generator) {
    *generator = sim_handle_create(sizeof **generator);
    return STATUS_SUCCESS;
}

int curandDestroyGenerator(struct generator *generator) {
    if (generator->states)
        cuMemFree(generator->states);
    sim_handle_destroy(generator);
    return STATUS_SUCCESS;
}

int curandSetStream(struct generator *generator, CUstream stream) {
    generator->stream = stream;
    return STATUS_SUCCESS;
}

int curandSetPseudoRandomGeneratorSeed(struct generator *generator) {
    generator->is_seeded = false;
    return STATUS_SUCCESS;
}

INERT(curandSetGeneratorOffset)
INERT(curandSetGeneratorOrdering)

int curandGenerateSeeds(struct generator *generator) {
    if (!generator->states && (sim_ensure_context() || cuMemAlloc(&generator->states, STATE_BYTES)))
        return STATUS_ALLOCATION_FAILED;
    generator->is_seeded = true;
    return LAUNCH("generate_seed_pseudo", generator->stream, (void *)generator->states)
               ? STATUS_LAUNCH_FAILURE
               : STATUS_SUCCESS;
}

#define GENERATES(name) \
    int name(struct generator *generator, void *out) { \
        int status = generator->is_seeded ? STATUS_SUCCESS : curandGenerateSeeds(generator); \
        if (status == STATUS_SUCCESS && \
            LAUNCH("gen_sequenced", generator->stream, (void *)generator->states, out)) \
            return STATUS_LAUNCH_FAILURE; \
        return status; \
    }

GENERATES(curandGenerate)
GENERATES(curandGenerateUniform)
GENERATES(curandGenerateUniformDouble)
GENERATES(curandGenerateNormal)
GENERATES(curandGenerateNormalDouble)
GENERATES(curandGenerateLogNormal)
