// Contexts, each thread's stack of them, and the memory that they take unseen.
#include "simulator/driver/driver.h"

#define MAX_CONTEXTS 256
#define MAX_PUSHED 32

// The first are the primary contexts, by device. A dead context's handle is used again at once.
static struct CUctx_st contexts[MAX_CONTEXTS];
static _Thread_local CUcontext pushed[MAX_PUSHED];
static _Thread_local int top;

CUcontext sim_current_context(void) {
    return pushed[top];
}

CUcontext live_context(void) {
    return pushed[top] && pushed[top]->is_alive ? pushed[top] : NULL;
}

int sim_context_device(CUcontext context) {
    bool exists = context >= contexts && context < contexts + MAX_CONTEXTS && context->is_alive;
    return exists ? context->device : -1;
}

static CUresult bring_to_life(CUcontext context, int device) {
    uint64_t bytes = sim_settings()->context_bytes + tool_context_bytes();
    CUresult result = device_charge(device, SIM_CONTEXT, bytes);
    if (result == CUDA_SUCCESS) {
        *context = (struct CUctx_st){device, true, context->references, {[SIM_CONTEXT] = bytes}};
        tool_notify(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context, NULL, NULL);
    }
    return result;
}

static CUresult destroy(CUcontext context) {
    if (!context->is_alive)
        return CUDA_SUCCESS;
    tool_notify(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context, NULL, NULL);
    blocks_for_context(context, memory_release);
    for (enum sim_use use = 0; use < SIM_BLOCKS; use++)
        device_refund(context->device, use, context->hidden_bytes[use]);
    context->is_alive = false;
    return CUDA_SUCCESS;
}

void contexts_destroy_all(void) {
    for (int i = 0; i < MAX_CONTEXTS; i++)
        destroy(&contexts[i]);
}

static CUresult retain(CUcontext *context, CUdevice device) {
    if (!is_device(device))
        return CUDA_ERROR_INVALID_DEVICE;
    *context = &contexts[device];
    CUresult result = (*context)->is_alive ? CUDA_SUCCESS : bring_to_life(*context, device);
    (*context)->references += result == CUDA_SUCCESS;
    return result;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    return TRACED(cuDevicePrimaryCtxRetain, retain(context, device), context, device);
}

static CUresult release(CUdevice device) {
    if (!is_device(device) || !contexts[device].references)
        return CUDA_ERROR_INVALID_CONTEXT;
    return --contexts[device].references ? CUDA_SUCCESS : destroy(&contexts[device]);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    return TRACED(cuDevicePrimaryCtxRelease_v2, release(device), device);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    return TRACED(cuDevicePrimaryCtxReset_v2,
                  is_device(device) ? destroy(&contexts[device]) : CUDA_ERROR_INVALID_DEVICE,
                  device);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    *flags = 0;
    return UNTRACED(is_device(device) ? ANSWER(active, contexts[device].is_alive)
                                      : CUDA_ERROR_INVALID_DEVICE);
}

static CUresult push(CUcontext context) {
    if (top + 1 == MAX_PUSHED)
        return CUDA_ERROR_INVALID_VALUE;
    pushed[++top] = context;
    return CUDA_SUCCESS;
}

static CUresult pop(CUcontext *context) {
    if (!pushed[top])
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = pushed[top];
    pushed[top] = NULL;
    top -= top > 0;
    return CUDA_SUCCESS;
}

static CUresult create(CUcontext *context, CUdevice device) {
    if (!is_device(device))
        return CUDA_ERROR_INVALID_DEVICE;
    for (*context = contexts + SIM_MAX_DEVICES; *context < contexts + MAX_CONTEXTS; ++*context)
        if (!(*context)->is_alive)
            return bring_to_life(*context, device) ?: push(*context);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *params, unsigned flags,
                        CUdevice device) {
    return TRACED(cuCtxCreate_v4, create(context, device), context, params, flags, device);
}

static CUresult destroy_and_pop(CUcontext context) {
    if (sim_context_device(context) < 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (pushed[top] == context)
        pop(NULL);
    return destroy(context);
}

CUresult cuCtxDestroy_v2(CUcontext context) {
    return TRACED(cuCtxDestroy_v2, destroy_and_pop(context), context);
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    return UNTRACED(push(context));
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    return UNTRACED(pop(context));
}

CUresult cuCtxSetCurrent(CUcontext context) {
    return UNTRACED((pushed[top] = context, CUDA_SUCCESS));
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    return UNTRACED(ANSWER(context, pushed[top]));
}

CUresult cuCtxGetDevice(CUdevice *device) {
    return UNTRACED(pushed[top] ? ANSWER(device, pushed[top]->device) : CUDA_ERROR_INVALID_CONTEXT);
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
    return UNTRACED(ANSWER(value, MIB));
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
    return UNTRACED(CUDA_SUCCESS);
}

CUresult sim_ensure_context(void) {
    if (live_context())
        return driver_state();
    CUcontext context;
    return cuInit(0)
               ?: cuDevicePrimaryCtxRetain(&context, pushed[top] ? pushed[top]->device : 0)
                      ?: cuCtxSetCurrent(context);
}

static CUresult charge_hidden(CUcontext context, enum sim_use use, int64_t bytes) {
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (bytes < 0) {
        uint64_t refund = MIN((uint64_t)-bytes, context->hidden_bytes[use]);
        device_refund(context->device, use, refund);
        context->hidden_bytes[use] -= refund;
        return CUDA_SUCCESS;
    }
    CUresult result = device_charge(context->device, use, (uint64_t)bytes);
    if (result == CUDA_SUCCESS)
        context->hidden_bytes[use] += (uint64_t)bytes;
    return result;
}

CUresult sim_charge_hidden(enum sim_use use, int64_t bytes) {
    return UNTRACED(charge_hidden(live_context(), use, bytes));
}
