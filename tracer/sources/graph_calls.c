// The life of a CUDA graph: its capture, and the making, updating and end of its executable form.
#include "tracer/recorder.h"
#include "tracer/sources/arguments.h"
#include "tracer/sources/compiles.h"
#include "tracer/sources/contexts.h"
#include "tracer/sources/driver_call.h"
#include "tracer/stacks/stack.h"

static void began_capture(CUstream stream) {
    record_event(&(struct event){.kind = EVENT_CAPTURE_BEGIN,
                                 .stack = stack_capture(STACK_PYTHON),
                                 .stream = (uint64_t)stream});
}

// A capture that was broken ends too, with no graph.
static void ended_capture(const CUpti_CallbackData *call, CUstream stream, const CUgraph *graph) {
    bool has_graph = call_result(call) == CUDA_SUCCESS && graph;
    record_event(&(struct event){.kind = EVENT_CAPTURE_END,
                                 .stream = (uint64_t)stream,
                                 .source = has_graph ? (uint64_t)*graph : 0});
}

static void instantiated(const CUpti_CallbackData *call, CUgraphExec executable, CUgraph graph) {
    compile_record(&(struct event){.engine = ENGINE_CUDA_GRAPH,
                                   .device = contexts_device(call->context),
                                   .handle = (uint64_t)executable,
                                   .source = (uint64_t)graph,
                                   .duration_ns = call_duration_ns(call)});
}

static void changed(enum event_kind kind, CUgraphExec executable, CUgraph graph) {
    record_event(&(struct event){.kind = kind,
                                 .stack = stack_capture(STACK_PYTHON_OR_NATIVE),
                                 .handle = (uint64_t)executable,
                                 .source = (uint64_t)graph});
}

// With no bytes, a node that frees.
static void added_memory_node(CUgraph graph, int device, uint64_t address, uint64_t bytes) {
    arguments_admit(address, bytes);
    record_event(&(struct event){.kind = EVENT_GRAPH_MEMORY,
                                 .stack = stack_capture(STACK_PYTHON_OR_NATIVE),
                                 .device = (uint64_t)device,
                                 .source = (uint64_t)graph,
                                 .address = address,
                                 .bytes = bytes});
}

#define INSTANTIATED instantiated(call, *p->phGraphExec, p->hGraph)
#define UPDATED changed(EVENT_GRAPH_UPDATE, p->hGraphExec, p->hGraph)

#define CALLS(X) \
    BOTH_SPELLINGS(X, cuStreamBeginCapture_v2, began_capture(p->hStream)) \
    X(cuStreamEndCapture, ON_EXIT, ended_capture(call, p->hStream, p->phGraph)) \
    X(cuStreamEndCapture_ptsz, ON_EXIT, ended_capture(call, p->hStream, p->phGraph)) \
    X(cuGraphInstantiate, ON_SUCCESS_TIMED, INSTANTIATED) \
    X(cuGraphInstantiate_v2, ON_SUCCESS_TIMED, INSTANTIATED) \
    X(cuGraphInstantiateWithFlags, ON_SUCCESS_TIMED, INSTANTIATED) \
    X(cuGraphExecUpdate, ON_SUCCESS, UPDATED) \
    X(cuGraphExecDestroy, ON_ENTRY, changed(EVENT_GRAPH_DESTROY, p->hGraphExec, NULL)) \
    X(cuGraphDestroy, ON_ENTRY, changed(EVENT_GRAPH_DESTROY, NULL, p->hGraph)) \
    X(cuGraphAddMemAllocNode, ON_SUCCESS, \
      added_memory_node(p->hGraph, p->nodeParams->poolProps.location.id, p->nodeParams->dptr, \
                        p->nodeParams->bytesize)) \
    X(cuGraphAddMemFreeNode, ON_SUCCESS, added_memory_node(p->hGraph, 0, p->dptr, 0)) \
    CALLS_FROM_12_0(X) \
    CALLS_FROM_12_3(X)

#if CUDA_LEVEL >= 12000
#define CALLS_FROM_12_0(X) \
    X(cuGraphInstantiateWithParams, ON_SUCCESS_TIMED, INSTANTIATED) \
    X(cuGraphInstantiateWithParams_ptsz, ON_SUCCESS_TIMED, INSTANTIATED) \
    X(cuGraphExecUpdate_v2, ON_SUCCESS, UPDATED)
#else
#define CALLS_FROM_12_0(X)
#endif

#if CUDA_LEVEL >= 12030
#define CALLS_FROM_12_3(X) BOTH_SPELLINGS(X, cuStreamBeginCaptureToGraph, began_capture(p->hStream))
#else
#define CALLS_FROM_12_3(X)
#endif

CALLS(DEFINE_HANDLER)
const struct driver_call GRAPH_CALLS[] = {CALLS(HANDLER_ROW){0}};
