// Streams and events. All work is done by the time its call returns, so nothing ever waits.
#include <time.h>

#include "simulator/driver/driver.h"

#define STREAM_BYTES ((int64_t)sim_settings()->card.stream_bytes)
// What CUPTI calls the legacy default stream on real devices.
#define DEFAULT_STREAM_ID 7

struct CUevent_st {
    struct timespec recorded;
    uint64_t capture_id;
};

CUstream stream_resolve(CUstream stream) {
    static struct CUstream_st legacy = {.id = DEFAULT_STREAM_ID};
    static _Thread_local struct CUstream_st per_thread = {.id = DEFAULT_STREAM_ID + 1};
    if (stream == CU_STREAM_PER_THREAD)
        return &per_thread;
    return stream && stream != CU_STREAM_LEGACY ? stream : &legacy;
}

static CUresult create(CUstream *stream, int priority) {
    static uint32_t next_id = DEFAULT_STREAM_ID + 2;
    CUresult result = sim_charge_hidden(SIM_CONTEXT, STREAM_BYTES);
    if (result != CUDA_SUCCESS)
        return result;
    *stream = sim_zeroed(sizeof **stream);
    **stream = (struct CUstream_st){next_id++, priority, live_context(), NULL};
    tool_notify(CUPTI_CBID_RESOURCE_STREAM_CREATED, live_context(), *stream, NULL);
    return CUDA_SUCCESS;
}

static CUresult destroy(CUstream stream) {
    if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
        return CUDA_ERROR_INVALID_HANDLE;
    tool_notify(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, stream->context, stream, NULL);
    sim_charge_hidden(SIM_CONTEXT, -STREAM_BYTES);
    free(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    return TRACED(cuStreamCreate, create(stream, 0), stream, flags);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
    return TRACED(cuStreamCreateWithPriority, create(stream, priority), stream, flags, priority);
}

CUresult cuGreenCtxStreamCreate(CUstream *stream, CUgreenCtx green, unsigned flags, int priority) {
    return TRACED(cuGreenCtxStreamCreate, create(stream, priority), stream, green, flags, priority);
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    return TRACED(cuStreamDestroy_v2, destroy(stream), stream);
}

CUresult cuStreamGetPriority(CUstream stream, int *priority) {
    return UNTRACED(ANSWER(priority, stream_resolve(stream)->priority));
}

static CUresult synchronize(CUstream stream) {
    if (stream_resolve(stream)->capture)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    pools_trim_to_thresholds();
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    return TRACED_AS_EITHER(cuStreamSynchronize, _ptsz, synchronize(stream), stream);
}

CUresult cuCtxSynchronize(void) {
    struct sim_call call = {.domain = CUPTI_CB_DOMAIN_DRIVER_API,
                            .id = CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize,
                            .name = "cuCtxSynchronize"};
    return AROUND(call, capture_check_unsafe_call() ?: synchronize(NULL));
}

CUresult cuStreamQuery(CUstream stream) {
    return UNTRACED(CUDA_SUCCESS);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
    function(data);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    return cuEventQuery(event) ?: UNTRACED((capture_join(stream, event->capture_id), CUDA_SUCCESS));
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    return UNTRACED(ANSWER(event, sim_zeroed(sizeof **event)));
}

CUresult cuEventDestroy_v2(CUevent event) {
    return UNTRACED((free(event), CUDA_SUCCESS));
}

static CUresult record(CUevent event, CUstream stream) {
    event->capture_id = capture_id_of(stream);
    clock_gettime(CLOCK_MONOTONIC, &event->recorded);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    return cuEventQuery(event) ?: UNTRACED(record(event, stream));
}

CUresult cuEventQuery(CUevent event) {
    return UNTRACED(event ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE);
}

CUresult cuEventSynchronize(CUevent event) {
    return cuEventQuery(event);
}

CUresult cuEventElapsedTime_v2(float *ms, CUevent start, CUevent end) {
    return UNTRACED(
        ANSWER(ms, (float)(end->recorded.tv_sec - start->recorded.tv_sec) * 1e3F +
                       (float)(end->recorded.tv_nsec - start->recorded.tv_nsec) / 1e6F));
}

#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end) {
    return cuEventElapsedTime_v2(ms, start, end);
}
