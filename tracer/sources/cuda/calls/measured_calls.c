#include "tracer/sources/cuda/calls/measured_calls.h"

#include <xxhash.h>

#include "tracer/core/recorder.h"
#include "tracer/sources/common/monitor.h"
#include "tracer/sources/cuda/calls/driver_call.h"
#include "tracer/sources/cuda/nvml/readings.h"

#define ID(function) CUPTI_DRIVER_TRACE_CBID_##function
#define PARAMETER(function, name) ((const function##_params *)call->functionParams)->name
#define MAX_NESTED_CALLS 8

static const uint8_t CHARGES[CALLBACK_ID_LIMIT] = {
    [ID(cuDevicePrimaryCtxRetain)] = CHARGE_CONTEXT,
    [ID(cuCtxCreate_v2)] = CHARGE_CONTEXT,
    [ID(cuCtxCreate_v3)] = CHARGE_CONTEXT,
    [ID(cuCtxDestroy_v2)] = CHARGE_CONTEXT,
    [ID(cuStreamCreate)] = CHARGE_CONTEXT,
    [ID(cuStreamCreateWithPriority)] = CHARGE_CONTEXT,
    [ID(cuStreamDestroy_v2)] = CHARGE_CONTEXT,
    [ID(cuModuleLoad)] = CHARGE_MODULES,
    [ID(cuModuleLoadData)] = CHARGE_MODULES,
    [ID(cuModuleLoadDataEx)] = CHARGE_MODULES,
    [ID(cuModuleLoadFatBinary)] = CHARGE_MODULES,
    [ID(cuModuleUnload)] = CHARGE_MODULES,
    [ID(cuModuleGetFunction)] = CHARGE_MODULES,
    [ID(cuModuleGetGlobal_v2)] = CHARGE_MODULES,
    [ID(cuLaunchKernel)] = CHARGE_MODULES,
    [ID(cuLaunchKernel_ptsz)] = CHARGE_MODULES,
    [ID(cuLaunchKernelEx)] = CHARGE_MODULES,
    [ID(cuLaunchKernelEx_ptsz)] = CHARGE_MODULES,
    [ID(cuGraphInstantiate)] = CHARGE_GRAPHS,
    [ID(cuGraphInstantiate_v2)] = CHARGE_GRAPHS,
    [ID(cuGraphInstantiateWithFlags)] = CHARGE_GRAPHS,
    [ID(cuGraphExecDestroy)] = CHARGE_GRAPHS,
#if CUDA_LEVEL >= 12000
    [ID(cuLibraryLoadData)] = CHARGE_MODULES,
    [ID(cuLibraryLoadFromFile)] = CHARGE_MODULES,
    [ID(cuLibraryUnload)] = CHARGE_MODULES,
    [ID(cuLibraryGetModule)] = CHARGE_MODULES,
    [ID(cuLibraryGetGlobal)] = CHARGE_MODULES,
    [ID(cuKernelGetFunction)] = CHARGE_MODULES,
    [ID(cuGraphInstantiateWithParams)] = CHARGE_GRAPHS,
    [ID(cuGraphInstantiateWithParams_ptsz)] = CHARGE_GRAPHS,
#endif
#if CUDA_LEVEL >= 12040
    [ID(cuFuncLoad)] = CHARGE_MODULES,
#endif
#if CUDA_LEVEL >= 12090
    [ID(cuCtxCreate_v4)] = CHARGE_CONTEXT,
#endif
};

static bool moves_blocks[CALLBACK_ID_LIMIT];
static _Thread_local struct {
    unsigned count;
    CUpti_CallbackId ids[MAX_NESTED_CALLS];
} opened;

void measured_calls_init(void) {
    for (const struct driver_call *row = MEMORY_CALLS; row->handle; row++)
        moves_blocks[row->id] = true;
}

bool measured_calls_include(CUpti_CallbackId id) {
    return CHARGES[id];
}

// Under lazy loading, the first use of a kernel or a variable may load it, and a first launch may
// enlarge the space for threads' stacks. A job can ask for the same one before every launch.
static bool is_first_use(const void *handle, const char *name, CUcontext context) {
    uint64_t key = XXH3_64bits_withSeed((const void *[]){handle, context}, 2 * sizeof(void *),
                                        name ? string_key(name) : 0);
    if (recorder_knows(key))
        return false;
    recorder_learn(key);
    return true;
}

#define IS_FIRST(function, handle, name) \
    is_first_use(PARAMETER(function, handle), name, call->context)

static bool prepare(CUpti_CallbackId id, const CUpti_CallbackData *call) {
    switch (id) {
    case ID(cuLaunchKernel):
    case ID(cuLaunchKernel_ptsz):
        return IS_FIRST(cuLaunchKernel, f, NULL);
    case ID(cuLaunchKernelEx):
    case ID(cuLaunchKernelEx_ptsz):
        return IS_FIRST(cuLaunchKernelEx, f, NULL);
    case ID(cuModuleGetFunction):
        return IS_FIRST(cuModuleGetFunction, hmod, PARAMETER(cuModuleGetFunction, name));
    case ID(cuModuleGetGlobal_v2):
        return IS_FIRST(cuModuleGetGlobal_v2, hmod, PARAMETER(cuModuleGetGlobal_v2, name));
#if CUDA_LEVEL >= 12000
    case ID(cuLibraryGetModule):
        return IS_FIRST(cuLibraryGetModule, library, NULL);
    case ID(cuLibraryGetGlobal):
        return IS_FIRST(cuLibraryGetGlobal, library, PARAMETER(cuLibraryGetGlobal, name));
    case ID(cuKernelGetFunction):
        return IS_FIRST(cuKernelGetFunction, kernel, NULL);
#endif
    case ID(cuDevicePrimaryCtxRetain):
        monitor_meet((uint32_t)PARAMETER(cuDevicePrimaryCtxRetain, dev));
        return true;
    case ID(cuCtxCreate_v2):
        monitor_meet((uint32_t)PARAMETER(cuCtxCreate_v2, dev));
        return true;
    case ID(cuCtxCreate_v3):
        monitor_meet((uint32_t)PARAMETER(cuCtxCreate_v3, dev));
        return true;
#if CUDA_LEVEL >= 12090
    case ID(cuCtxCreate_v4):
        monitor_meet((uint32_t)PARAMETER(cuCtxCreate_v4, dev));
        return true;
#endif
    default:
        return true;
    }
}

void measured_calls_enter(CUpti_CallbackId id, const CUpti_CallbackData *call) {
    if (moves_blocks[id]) {
        readings_hold();
    } else if (id == ID(cuStreamCreate) || id == ID(cuStreamCreateWithPriority)) {
        readings_put_off(CHARGE_CONTEXT);
    } else if (CHARGES[id] && prepare(id, call) && opened.count < MAX_NESTED_CALLS) {
        opened.ids[opened.count++] = id;
        readings_open(CHARGES[id]);
    }
}

void measured_calls_leave(CUpti_CallbackId id) {
    if (moves_blocks[id]) {
        readings_release();
    } else if (opened.count && opened.ids[opened.count - 1] == id) {
        opened.count--;
        readings_close(CHARGES[id]);
    }
}
