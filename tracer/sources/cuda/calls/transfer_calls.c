// Copies and memsets. The host's side of a copy, and an array's, are recorded as address 0.
#include "tracer/core/recorder.h"
#include "tracer/sources/cuda/calls/driver_call.h"
#include "tracer/stacks/stack.h"

static void moved(enum event_kind kind, CUstream stream, uint64_t target, uint64_t source,
                  uint64_t bytes) {
    record_event(&(struct event){.kind = kind,
                                 .stack = stack_capture(STACK_PYTHON),
                                 .stream = (uint64_t)stream,
                                 .address = target,
                                 .source = source,
                                 .bytes = bytes});
}

// The two spellings of a call that takes no stream, and the two of its twin that takes one.
#define ALL_FOUR(X, blocking, queued, kind, ...) \
    X(blocking, ON_SUCCESS, moved(kind, NULL, __VA_ARGS__)) \
    X(blocking##_ptds, ON_SUCCESS, moved(kind, NULL, __VA_ARGS__)) \
    X(queued, ON_SUCCESS, moved(kind, p->hStream, __VA_ARGS__)) \
    X(queued##_ptsz, ON_SUCCESS, moved(kind, p->hStream, __VA_ARGS__))
#define COPY(X, name, suffix, ...) \
    ALL_FOUR(X, name##suffix, name##Async##suffix, EVENT_COPY, __VA_ARGS__)
#define BLOCKING_COPY(X, function, ...) \
    X(function, ON_SUCCESS, moved(EVENT_COPY, NULL, __VA_ARGS__)) \
    X(function##_ptds, ON_SUCCESS, moved(EVENT_COPY, NULL, __VA_ARGS__))
#define MEMSET(X, name, bytes) \
    ALL_FOUR(X, name##_v2, name##Async, EVENT_MEMSET, p->dstDevice, 0, bytes)

#define SIDE(side) \
    (p->pCopy->side##MemoryType == CU_MEMORYTYPE_DEVICE || \
             p->pCopy->side##MemoryType == CU_MEMORYTYPE_UNIFIED \
         ? p->pCopy->side##Device \
         : 0)
#define RECTANGLE SIDE(dst), SIDE(src), p->pCopy->WidthInBytes * p->pCopy->Height
#define BOX RECTANGLE * p->pCopy->Depth

#define CALLS(X) \
    COPY(X, cuMemcpy, , p->dst, p->src, p->ByteCount) \
    COPY(X, cuMemcpyPeer, , p->dstDevice, p->srcDevice, p->ByteCount) \
    COPY(X, cuMemcpyHtoD, _v2, p->dstDevice, 0, p->ByteCount) \
    COPY(X, cuMemcpyDtoH, _v2, 0, p->srcDevice, p->ByteCount) \
    COPY(X, cuMemcpyDtoD, _v2, p->dstDevice, p->srcDevice, p->ByteCount) \
    COPY(X, cuMemcpyHtoA, _v2, 0, 0, p->ByteCount) \
    COPY(X, cuMemcpyAtoH, _v2, 0, 0, p->ByteCount) \
    COPY(X, cuMemcpy2D, _v2, RECTANGLE) \
    COPY(X, cuMemcpy3D, _v2, BOX) \
    COPY(X, cuMemcpy3DPeer, , BOX) \
    BLOCKING_COPY(X, cuMemcpy2DUnaligned_v2, RECTANGLE) \
    BLOCKING_COPY(X, cuMemcpyDtoA_v2, 0, p->srcDevice, p->ByteCount) \
    BLOCKING_COPY(X, cuMemcpyAtoD_v2, p->dstDevice, 0, p->ByteCount) \
    BLOCKING_COPY(X, cuMemcpyAtoA_v2, 0, 0, p->ByteCount) \
    MEMSET(X, cuMemsetD8, p->N) \
    MEMSET(X, cuMemsetD16, p->N * 2) \
    MEMSET(X, cuMemsetD32, p->N * 4) \
    MEMSET(X, cuMemsetD2D8, p->Width * p->Height) \
    MEMSET(X, cuMemsetD2D16, p->Width * p->Height * 2) \
    MEMSET(X, cuMemsetD2D32, p->Width * p->Height * 4) \
    CALLS_FROM_12_8(X) \
    CALLS_FROM_13_0(X) \
    CALLS_FROM_13_2(X)

#define EACH_OF_BATCH \
    for (size_t i = 0; i < p->count; i++) \
    moved(EVENT_COPY, p->hStream, p->dsts[i], p->srcs[i], p->sizes[i])

#if CUDA_LEVEL >= 12080
// Spelled out, because cuda.h would rename this one on its way through another macro.
#define CALLS_FROM_12_8(X) \
    X(cuMemcpyBatchAsync, ON_SUCCESS, EACH_OF_BATCH) \
    X(cuMemcpyBatchAsync_ptsz, ON_SUCCESS, EACH_OF_BATCH)
#else
#define CALLS_FROM_12_8(X)
#endif

#if CUDA_LEVEL >= 13000
#define CALLS_FROM_13_0(X) BOTH_SPELLINGS(X, cuMemcpyBatchAsync_v2, EACH_OF_BATCH)
#else
#define CALLS_FROM_13_0(X)
#endif

#if CUDA_LEVEL >= 13020
#define CALLS_FROM_13_2(X) \
    BOTH_SPELLINGS(X, cuMemcpyWithAttributesAsync, \
                   moved(EVENT_COPY, p->hStream, p->dst, p->src, p->size))
#else
#define CALLS_FROM_13_2(X)
#endif

CALLS(DEFINE_HANDLER)
const struct driver_call TRANSFER_CALLS[] = {CALLS(HANDLER_ROW){0}};
