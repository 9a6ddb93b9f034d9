// The making and end of cuBLAS's and cuDNN's handles, which take memory with no call to show for
// it, and the workspace that a framework lends to cuBLAS.
#include "tracer/core/hooks.h"
#include "tracer/core/imports.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/cuda/nvml/readings.h"

// Each takes one pointer and returns a status.
#define MEASURED(function) \
    static int (*function)(void *); \
    static int on_##function(void *argument) { \
        readings_open(CHARGE_LIBRARIES); \
        int status = function(argument); \
        readings_close(CHARGE_LIBRARIES); \
        return status; \
    }
#define INTERCEPT(function) \
    module_intercept(module, handle, #function, on_##function, (void **)&function)

MEASURED(cublasCreate_v2)
MEASURED(cublasDestroy_v2)
MEASURED(cudnnCreate)
MEASURED(cudnnDestroy)

static int (*cublasSetWorkspace_v2)(void *cublas, void *workspace, size_t bytes);

// PyTorch calls this before every product.
static int on_cublasSetWorkspace_v2(void *cublas, void *workspace, size_t bytes) {
    static _Thread_local void *last;
    if (workspace != last)
        record_event(&(struct event){
            .kind = EVENT_TENSOR, .address = (uint64_t)workspace, .role = ROLE_WORKSPACE});
    last = workspace;
    return cublasSetWorkspace_v2(cublas, workspace, bytes);
}

static void attach_cublas(const struct module *module, void *handle) {
    if (!INTERCEPT(cublasCreate_v2))
        return;
    INTERCEPT(cublasDestroy_v2);
    INTERCEPT(cublasSetWorkspace_v2);
}

static void attach_cudnn(const struct module *module, void *handle) {
    if (INTERCEPT(cudnnCreate))
        INTERCEPT(cudnnDestroy);
}

const struct hook LIBRARY_HANDLE_HOOKS[] = {
    {"*", "libcublas.", attach_cublas}, {"*", "libcudnn.", attach_cudnn}, {0}};
