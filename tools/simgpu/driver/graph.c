// Stream capture and graphs. A graph is the list of what was captured, on one stream.
#include <pthread.h>
#include <stb/stb_ds.h>

#include "tools/simgpu/driver/driver.h"

#define BYTES_PER_NODE (8 * KIB)

struct CUgraph_st {
    const char **nodes; // a kernel's name, or NULL for a copy or a memset
    uint64_t capture_id;
    CUstreamCaptureMode mode;
    pthread_t thread;
};

struct CUgraphExec_st {
    const char **nodes;
};

static CUgraph *captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

bool capture_takes(CUstream stream, const char *kernel) {
    CUgraph graph = stream_resolve(stream)->capture;
    if (graph)
        arrput(graph->nodes, kernel);
    return graph;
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
    *stream->capture = (struct CUgraph_st){NULL, next_id++, mode, pthread_self()};
    arrput(captures, stream->capture);
    return CUDA_SUCCESS;
}

static CUresult end_capture(CUstream stream, CUgraph *graph) {
    for (ptrdiff_t i = 0; i < arrlen(captures); i++) {
        if (captures[i] == stream->capture) {
            arrdelswap(captures, i);
            *graph = stream->capture;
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

CUresult cuGraphDestroy(CUgraph graph) {
    return UNTRACED((arrfree(graph->nodes), free(graph), CUDA_SUCCESS));
}

static CUresult instantiate(CUgraphExec *executable, CUgraph graph) {
    CUresult result = sim_charge_hidden((int64_t)(arrlenu(graph->nodes) * BYTES_PER_NODE));
    if (result != CUDA_SUCCESS)
        return result;
    *executable = sim_zeroed(sizeof **executable);
    for (ptrdiff_t i = 0; i < arrlen(graph->nodes); i++)
        arrput((*executable)->nodes, graph->nodes[i]);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
    return TRACED(cuGraphInstantiateWithFlags, instantiate(executable, graph), executable, graph,
                  flags);
}

static CUresult destroy_executable(CUgraphExec executable) {
    sim_charge_hidden(-(int64_t)(arrlenu(executable->nodes) * BYTES_PER_NODE));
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
    for (ptrdiff_t i = 0; i < arrlen(executable->nodes); i++)
        if (executable->nodes[i])
            kernel_ran(executable->nodes[i], stream);
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    return TRACED_AS_EITHER(cuGraphLaunch, _ptsz, launch(executable, stream), executable, stream);
}
