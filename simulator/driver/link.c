// The driver's linker. It links nothing: the result is the first input, compiled if it is PTX.
#include "simulator/driver/module.h"

struct CUlinkState_st {
    struct cubin cubin;
};

CUresult cuLinkCreate_v2(unsigned count, CUjit_option *options, void **values, CUlinkState *state) {
    return TRACED(cuLinkCreate_v2, ANSWER(state, sim_zeroed(sizeof **state)), count, options,
                  values, state);
}

static CUresult add(CUlinkState state, const void *image) {
    if (!state->cubin.bytes)
        state->cubin = module_compile(image);
    return state->cubin.bytes ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuLinkAddData_v2(CUlinkState state, CUjitInputType type, void *data, size_t size,
                          const char *name, unsigned count, CUjit_option *options, void **values) {
    return TRACED(cuLinkAddData_v2, add(state, data), state, type, data, size, name, count, options,
                  values);
}

CUresult cuLinkComplete(CUlinkState state, void **cubin, size_t *size) {
    return TRACED(cuLinkComplete,
                  ANSWER(cubin, state->cubin.bytes) ?: ANSWER(size, state->cubin.size), state,
                  cubin, size);
}

CUresult cuLinkDestroy(CUlinkState state) {
    return UNTRACED((free(state->cubin.bytes), free(state), CUDA_SUCCESS));
}
