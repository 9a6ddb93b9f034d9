// The life of a CUDA graph: its capture, and the making, updating and end of its executable form.
#include "tracer/core/recorder.h"
#include "tracer/sources/common/compiles.h"
#include "tracer/sources/cuda/calls/contexts.h"
#include "tracer/sources/cuda/calls/driver_call.h"
#include "tracer/sources/cuda/kernels/arguments.h"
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

static void copied(CUgraph graph, CUgraph source) {
    record_event(&(struct event){
        .kind = EVENT_GRAPH_COPY, .handle = (uint64_t)graph, .source = (uint64_t)source});
}

#if CUDA_LEVEL >= 12030
static void added_node(CUgraph graph, const CUgraphNodeParams *node) {
    if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        added_memory_node(graph, node->alloc.poolProps.location.id, node->alloc.dptr,
                          node->alloc.bytesize);
    else if (node->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        added_memory_node(graph, 0, node->free.dptr, 0);
    else if (node->type == CU_GRAPH_NODE_TYPE_GRAPH)
        copied(graph, node->graph.graph);
}
#endif

// From CUDA 13 this name stands for the second version.
#undef cuGraphAddNode
#define ADDS_NODE(X, function) X(function, ON_SUCCESS, added_node(p->hGraph, p->nodeParams))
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
    X(cuGraphAddChildGraphNode, ON_SUCCESS, copied(p->hGraph, p->childGraph)) \
    X(cuGraphClone, ON_SUCCESS, copied(*p->phGraphClone, p->originalGraph)) \
    CALLS_FROM_12_0(X) \
    CALLS_FROM_12_3(X) \
    CALLS_FROM_13_3(X) \
    CALLS_FROM_13_5(X)

#if CUDA_LEVEL >= 12000
#define CALLS_FROM_12_0(X) \
    X(cuGraphInstantiateWithParams, ON_SUCCESS_TIMED, INSTANTIATED) \
    X(cuGraphInstantiateWithParams_ptsz, ON_SUCCESS_TIMED, INSTANTIATED) \
    X(cuGraphExecUpdate_v2, ON_SUCCESS, UPDATED)
#else
#define CALLS_FROM_12_0(X)
#endif

#if CUDA_LEVEL >= 12030
#define CALLS_FROM_12_3(X) \
    BOTH_SPELLINGS(X, cuStreamBeginCaptureToGraph, began_capture(p->hStream)) \
    ADDS_NODE(X, cuGraphAddNode) \
    ADDS_NODE(X, cuGraphAddNode_v2)
#else
#define CALLS_FROM_12_3(X)
#endif

// A capture into a graphics queue gives no graph.
#if CUDA_LEVEL >= 13030
#define CALLS_FROM_13_3(X) \
    BOTH_SPELLINGS(X, cuStreamBeginRecaptureToGraph, began_capture(p->hStream)) \
    BOTH_SPELLINGS(X, cuStreamBeginCaptureToCig, began_capture(p->hStream)) \
    BOTH_SPELLINGS(X, cuStreamEndCaptureToCig, ended_capture(call, p->hStream, NULL))
#else
#define CALLS_FROM_13_3(X)
#endif

#if CUDA_LEVEL >= 13050
#define CALLS_FROM_13_5(X) ADDS_NODE(X, cuGraphAddNode_v3)
#else
#define CALLS_FROM_13_5(X)
#endif

CALLS(DEFINE_HANDLER)
const struct driver_call GRAPH_CALLS[] = {CALLS(HANDLER_ROW){0}};
