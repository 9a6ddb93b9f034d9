// Launches of kernels and graphs, and the wait for them. A launch is taken at its exit: under lazy
// loading its module, with the sizes of its arguments, may arrive only during the call.
#include "tracer/core/recorder.h"
#include "tracer/sources/cuda/calls/contexts.h"
#include "tracer/sources/cuda/calls/driver_call.h"
#include "tracer/sources/cuda/kernels/arguments.h"
#include "tracer/sources/cuda/kernels/kernel_layouts.h"
#include "tracer/stacks/stack.h"

// The list has two settings and an end; a longer one is not understood.
#define MAX_EXTRA_WORDS 8

static void scan_packed(struct addresses *found, void *const *extra) {
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (int i = 0; i < MAX_EXTRA_WORDS && extra[i] != CU_LAUNCH_PARAM_END; i += 2) {
        if (extra[i] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[i + 1];
        else if (extra[i] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[i + 1];
        else
            return;
    }
    if (buffer && size)
        arguments_scan(found, buffer, *size);
}

static void launched(const CUpti_CallbackData *call, CUstream stream, void *const *values,
                     void *const *extra) {
    // With no context, CUPTI may leave the name's pointer unset.
    uint64_t name = record_string(call->context ? call->symbolName : NULL);
    struct addresses found;
    found.count = 0;
    const struct kernel_layout *layout = values ? kernel_layouts_find(name) : NULL;
    for (uint32_t i = 0; layout && i < layout->count; i++)
        arguments_scan(&found, values[i], layout->sizes[i]);
    if (!values && extra)
        scan_packed(&found, extra);
    record_event(&(struct event){.kind = EVENT_LAUNCH,
                                 .stack = stack_capture(STACK_PYTHON),
                                 .device = contexts_device(call->context),
                                 .stream = (uint64_t)stream,
                                 .name = name,
                                 .correlation = call->correlationId,
                                 .addresses = found.words,
                                 .address_count = found.count});
}

static void launched_graph(const CUpti_CallbackData *call, CUstream stream, CUgraphExec graph) {
    record_event(&(struct event){.kind = EVENT_GRAPH_LAUNCH,
                                 .stack = stack_capture(STACK_PYTHON),
                                 .stream = (uint64_t)stream,
                                 .handle = (uint64_t)graph,
                                 .correlation = call->correlationId});
}

static void on_synchronize(const CUpti_CallbackData *call) {
    (void)call;
    record_event(&(struct event){.kind = EVENT_SYNCHRONIZE});
}

#define CALLS(X) \
    BOTH_SPELLINGS(X, cuLaunchKernel, launched(call, p->hStream, p->kernelParams, p->extra)) \
    BOTH_SPELLINGS(X, cuLaunchKernelEx, \
                   launched(call, p->config->hStream, p->kernelParams, p->extra)) \
    BOTH_SPELLINGS(X, cuLaunchCooperativeKernel, launched(call, p->hStream, p->kernelParams, NULL))
#define GRAPH_LAUNCHES(X) \
    X(cuGraphLaunch, ON_SUCCESS, launched_graph(call, p->hStream, p->hGraph)) \
    X(cuGraphLaunch_ptsz, ON_SUCCESS, launched_graph(call, p->hStream, p->hGraphExec))

CALLS(DEFINE_HANDLER)
const struct driver_call LAUNCH_CALLS[] = {CALLS(HANDLER_ROW){0}};

GRAPH_LAUNCHES(DEFINE_HANDLER)
const struct driver_call STEP_CALLS[] = {
    {CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, ON_SUCCESS, on_synchronize},
#if CUDA_LEVEL >= 13000
    {CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize_v2, ON_SUCCESS, on_synchronize},
#endif
    GRAPH_LAUNCHES(HANDLER_ROW){0},
};
