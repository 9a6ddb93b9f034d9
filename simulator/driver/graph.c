// Stream capture and graphs. A graph is the list of what was captured, or added.
#include <pthread.h>
#include <stb/stb_ds.h>

#include "simulator/driver/driver.h"

#define BYTES_PER_NODE (sim_settings()->card.graph_node_bytes)

// With neither a kernel nor an address, a copy or a memset.
struct node {
    const char *kernel;
    uint64_t address;
    uint64_t bytes; // 0 for a free
};

struct CUgraph_st {
    struct node *nodes;
    uint64_t capture_id;
    CUstreamCaptureMode mode;
    pthread_t thread;
    CUgraph recaptured; // that the capture gives in its own place
    CUstream *joined;   // by waiting for one of its events; an stb_ds array
};

struct CUgraphExec_st {
    struct node *nodes;
};

static CUgraph *captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static bool add_node(CUstream stream, struct node node) {
    CUgraph graph = stream_resolve(stream)->capture;
    if (graph)
        arrput(graph->nodes, node);
    return graph;
}

bool capture_takes(CUstream stream, const char *kernel) {
    return add_node(stream, (struct node){.kernel = kernel});
}

bool capture_takes_memory(CUstream stream, uint64_t address, uint64_t bytes) {
    return add_node(stream, (struct node){.address = address, .bytes = bytes});
}

CUresult capture_check_unsafe_call(void) {
    for (ptrdiff_t i = 0; i < arrlen(captures); i++) {
        CUgraph graph = captures[i];
        if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
            graph->mode == CU_STREAM_CAPTURE_MODE_RELAXED)
            continue;
        if (pthread_equal(graph->thread, pthread_self()))
            return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
        if (thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
            graph->mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
            sim_abort("a call broke another thread's stream capture");
    }
    return CUDA_SUCCESS;
}

static CUresult begin_capture(CUstream stream, CUstreamCaptureMode mode) {
    static uint64_t next_id = 1;
    if (stream == stream_resolve(NULL))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    stream->capture = sim_zeroed(sizeof *stream->capture);
    *stream->capture = (struct CUgraph_st){NULL, next_id++, mode, pthread_self(), NULL, NULL};
    arrput(captures, stream->capture);
    return CUDA_SUCCESS;
}

uint64_t capture_id_of(CUstream stream) {
    CUgraph graph = stream_resolve(stream)->capture;
    return graph ? graph->capture_id : 0;
}

void capture_join(CUstream stream, uint64_t id) {
    stream = stream_resolve(stream);
    for (ptrdiff_t i = 0; i < arrlen(captures) && !stream->capture; i++) {
        if (captures[i]->capture_id == id) {
            stream->capture = captures[i];
            arrput(captures[i]->joined, stream);
        }
    }
}

static void discard(CUgraph graph) {
    arrfree(graph->nodes);
    free(graph);
}

static CUresult end_capture(CUstream stream, CUgraph *graph) {
    for (ptrdiff_t i = 0; i < arrlen(captures); i++) {
        if (captures[i] == stream->capture) {
            arrdelswap(captures, i);
            while (arrlen(stream->capture->joined))
                arrpop(stream->capture->joined)->capture = NULL;
            arrfree(stream->capture->joined);
            *graph = stream->capture->recaptured ?: stream->capture;
            if (*graph != stream->capture)
                discard(stream->capture);
            stream->capture = NULL;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_ILLEGAL_STATE;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
    return TRACED_AS_EITHER(cuStreamBeginCapture_v2, _ptsz,
                            begin_capture(stream_resolve(stream), mode), stream, mode);
}

// The graph's nodes stay as they are, since only their arguments may differ.
CUresult cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                                       CUgraphRecaptureCallback callback, void *data) {
    CUresult result = TRACED_AS_EITHER(cuStreamBeginRecaptureToGraph, _ptsz,
                                       begin_capture(stream_resolve(stream), mode), stream, mode,
                                       graph, callback, data);
    if (result == CUDA_SUCCESS)
        stream_resolve(stream)->capture->recaptured = graph;
    return result;
}

CUresult cuStreamBeginCaptureToCig(CUstream stream, CUstreamCigCaptureParams *queue) {
    return TRACED_AS_EITHER(cuStreamBeginCaptureToCig, _ptsz,
                            begin_capture(stream_resolve(stream), CU_STREAM_CAPTURE_MODE_RELAXED),
                            stream, queue);
}

CUresult cuStreamEndCaptureToCig(CUstream stream) {
    CUgraph graph = NULL;
    CUresult result = TRACED_AS_EITHER(cuStreamEndCaptureToCig, _ptsz,
                                       end_capture(stream_resolve(stream), &graph), stream);
    if (graph)
        discard(graph);
    return result;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    return TRACED_AS_EITHER(cuStreamEndCapture, _ptsz, end_capture(stream_resolve(stream), graph),
                            stream, graph);
}

CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies,
                                   const CUgraphEdgeData **edges, size_t *count) {
    CUgraph capture = stream_resolve(stream)->capture;
    if (capture && id)
        *id = capture->capture_id;
    if (capture && graph)
        *graph = capture;
    if (count)
        *count = 0;
    return UNTRACED(
        ANSWER(status, capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE));
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    return cuStreamGetCaptureInfo_v3(stream, status, NULL, NULL, NULL, NULL, NULL);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    CUstreamCaptureMode old = thread_mode;
    thread_mode = *mode;
    return UNTRACED(ANSWER(mode, old));
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    return UNTRACED(nodes ? CUDA_ERROR_NOT_SUPPORTED : ANSWER(count, arrlenu(graph->nodes)));
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
    return UNTRACED(ANSWER(graph, sim_zeroed(sizeof **graph)));
}

static CUresult copy_nodes(CUgraph graph, CUgraph source) {
    for (ptrdiff_t i = 0; i < arrlen(source->nodes); i++)
        if (source->nodes[i].address)
            return CUDA_ERROR_NOT_SUPPORTED;
    for (ptrdiff_t i = 0; i < arrlen(source->nodes); i++)
        arrput(graph->nodes, source->nodes[i]);
    return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *clone, CUgraph graph) {
    return TRACED(cuGraphClone, cuGraphCreate(clone, 0) ?: copy_nodes(*clone, graph), clone, graph);
}

// Nodes run in the order in which they were added, so a node's handle is only its graph's.
static CUresult add_described_node(CUgraphNode *node, CUgraph graph, CUgraphNodeParams *params) {
    *node = (CUgraphNode)graph;
    if (params->type == CU_GRAPH_NODE_TYPE_GRAPH)
        return copy_nodes(graph, params->graph.graph);
    if (params->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
        params->alloc.dptr = addresses_reserve(params->alloc.bytesize);
        arrput(graph->nodes, ((struct node){NULL, params->alloc.dptr, params->alloc.bytesize}));
    } else if (params->type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
        arrput(graph->nodes, ((struct node){.address = params->free.dptr}));
    } else {
        return sim_refuse("cuGraphAddNode of that type");
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *params) {
    struct sim_call spellings[] = {
        DRIVER_CALL(cuGraphAddNode, node, graph, dependencies, count, params),
        DRIVER_CALL(cuGraphAddNode_v2, node, graph, dependencies, edges, count, params),
        DRIVER_CALL(cuGraphAddNode_v3, node, graph, dependencies, edges, count, params),
    };
    return AROUND(spellings[next_turn() % COUNT_OF(spellings)],
                  add_described_node(node, graph, params));
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                  size_t count, CUgraph child) {
    return TRACED(cuGraphAddChildGraphNode,
                  copy_nodes(graph, child) ?: ANSWER(node, (CUgraphNode)graph), node, graph,
                  dependencies, count, child);
}

CUresult cuGraphDestroy(CUgraph graph) {
    return TRACED(cuGraphDestroy, (discard(graph), CUDA_SUCCESS), graph);
}

static CUresult instantiate(CUgraphExec *executable, CUgraph graph) {
    CUresult result =
        sim_charge_hidden(SIM_GRAPHS, (int64_t)(arrlenu(graph->nodes) * BYTES_PER_NODE));
    if (result != CUDA_SUCCESS)
        return result;
    *executable = sim_zeroed(sizeof **executable);
    for (ptrdiff_t i = 0; i < arrlen(graph->nodes); i++)
        arrput((*executable)->nodes, graph->nodes[i]);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
    CUDA_GRAPH_INSTANTIATE_PARAMS settings = {.flags = flags};
    struct sim_call spellings[] = {
        DRIVER_CALL(cuGraphInstantiateWithFlags, executable, graph, flags),
        DRIVER_CALL(cuGraphInstantiateWithParams, executable, graph, &settings),
        DRIVER_CALL(cuGraphInstantiateWithParams_ptsz, executable, graph, &settings),
    };
    return AROUND(spellings[next_turn() % COUNT_OF(spellings)], instantiate(executable, graph));
}

static CUresult update(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *info) {
    bool is_alike = arrlen(executable->nodes) == arrlen(graph->nodes);
    *info = (CUgraphExecUpdateResultInfo){
        .result =
            is_alike ? CU_GRAPH_EXEC_UPDATE_SUCCESS : CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    for (ptrdiff_t i = 0; is_alike && i < arrlen(graph->nodes); i++)
        executable->nodes[i] = graph->nodes[i];
    return is_alike ? CUDA_SUCCESS : CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph,
                              CUgraphExecUpdateResultInfo *info) {
    return TRACED(cuGraphExecUpdate_v2, update(executable, graph, info), executable, graph, info);
}

static CUresult destroy_executable(CUgraphExec executable) {
    sim_charge_hidden(SIM_GRAPHS, -(int64_t)(arrlenu(executable->nodes) * BYTES_PER_NODE));
    arrfree(executable->nodes);
    free(executable);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    return TRACED(cuGraphExecDestroy, destroy_executable(executable), executable);
}

static CUresult launch(CUgraphExec executable, CUstream stream) {
    if (!live_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    CUresult result = CUDA_SUCCESS;
    for (ptrdiff_t i = 0; i < arrlen(executable->nodes) && result == CUDA_SUCCESS; i++) {
        struct node node = executable->nodes[i];
        if (node.kernel)
            kernel_ran(node.kernel, stream);
        else if (node.bytes)
            result = pool_back_graph_block(node.address, node.bytes);
        else if (node.address)
            result = memory_free(node.address);
    }
    return result;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    return TRACED_AS_EITHER(cuGraphLaunch, _ptsz, launch(executable, stream), executable, stream);
}
