// Every way to take memory from the driver, and to give it back.
#include "schema/basics.h"
#include "schema/tables.h"
#include "tracer/core/hooks.h"
#include "tracer/core/recorder.h"
#include "tracer/python/scan/scan_schedule.h"
#include "tracer/sources/common/failure.h"
#include "tracer/sources/common/pools.h"
#include "tracer/sources/cuda/calls/contexts.h"
#include "tracer/sources/cuda/calls/driver_call.h"
#include "tracer/sources/cuda/calls/locations.h"
#include "tracer/sources/cuda/calls/nccl.h"
#include "tracer/sources/cuda/cupti/activity.h"
#include "tracer/sources/cuda/kernels/arguments.h"
#include "tracer/stacks/stack.h"

static _Atomic bool has_host_pool;

// `out` is where the call stored the address or the handle.
static void record_request(const CUpti_CallbackData *call, enum origin origin, uint32_t device,
                           const void *out, uint64_t bytes, CUstream stream) {
    struct event event = {.kind = EVENT_ALLOC,
                          .stream = (uint64_t)stream,
                          .device = device,
                          .context = (uint64_t)call->context,
                          .origin = origin,
                          .bytes = bytes};
    if (origin == ORIGIN_STREAM_ORDERED) {
        event.stack = stack_capture_in_layer(&event.instance, &(struct model_frame){0});
        scan_schedule_follow(1);
    } else {
        // A framework may have been loaded since the last check; its first segment comes before
        // its first tensor.
        hooks_attach();
        nccl_record_communicator();
        driver_blocks_add(device);
        bool is_torchs;
        struct pool *torch = pool_of_torch();
        event.stack = stack_capture_through(torch ? torch->library : NULL, &is_torchs);
        if (is_torchs && (origin == ORIGIN_PLAIN || origin == ORIGIN_VIRTUAL)) {
            event.segment = SEGMENT_TORCH;
            event.pool = pool_id(torch);
        }
    }
    if (pool_growing() && origin != ORIGIN_PINNED && !event.segment) {
        event.segment = SEGMENT_OTHER;
        event.pool = pool_id(pool_growing());
    }
    if (call_result(call) != CUDA_SUCCESS) {
        record_failure(&event);
        return;
    }
    if (out)
        memcpy(&event.address, out, sizeof event.address);
    if (!event.address)
        return;
    if (origin == ORIGIN_PLAIN || origin == ORIGIN_PITCHED || origin == ORIGIN_MANAGED ||
        origin == ORIGIN_STREAM_ORDERED)
        arguments_admit(event.address, bytes);
    record_event(&event);
}

static void allocated(const CUpti_CallbackData *call, enum origin origin, const void *out,
                      uint64_t bytes) {
    record_request(call, origin, contexts_device(call->context), out, bytes, NULL);
}

// `owner` is the pool, or the stream whose device's pool is used.
static void allocated_in_stream(const CUpti_CallbackData *call, const void *owner, const void *out,
                                uint64_t bytes, CUstream stream) {
    uint32_t location = locations_get(owner);
    enum origin origin = location == LOCATION_HOST      ? ORIGIN_PINNED
                         : location == LOCATION_MANAGED ? ORIGIN_MANAGED
                                                        : ORIGIN_STREAM_ORDERED;
    if (origin == ORIGIN_PINNED)
        has_host_pool = true;
    if (location >= TRACE_MAX_DEVICES)
        location = contexts_device(call->context);
    recorder_note_device(location);
    activity_expect_records();
    record_request(call, origin, location, out, bytes, stream);
}

static void freed_in_stream(enum origin origin, uint64_t address, CUstream stream) {
    if (origin == ORIGIN_STREAM_ORDERED) {
        scan_schedule_follow(-1);
        activity_expect_records();
    }
    // The call does not say whose block it is, and a free that matches nothing is ignored.
    if (has_host_pool && address && (origin == ORIGIN_STREAM_ORDERED || origin == ORIGIN_PLAIN))
        record_event(&(struct event){.kind = EVENT_FREE,
                                     .origin = ORIGIN_PINNED,
                                     .address = address,
                                     .stack = stack_capture(STACK_PYTHON_OR_NATIVE)});
    if (address)
        record_event(&(struct event){.kind = EVENT_FREE,
                                     .stack = stack_capture(STACK_PYTHON_OR_NATIVE),
                                     .origin = origin,
                                     .address = address,
                                     .stream = (uint64_t)stream});
}

static void freed(enum origin origin, uint64_t address) {
    freed_in_stream(origin, address, NULL);
}

static void allocated_rows(const CUpti_CallbackData *call, const cuMemAllocPitch_v2_params *p) {
    uint64_t pitch = call_result(call) == CUDA_SUCCESS ? *p->pPitch : p->WidthInBytes;
    allocated(call, ORIGIN_PITCHED, p->dptr, pitch * p->Height);
}

// The driver does not say how it pads an array, so this is the size of the elements alone.
static uint64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels) {
    if (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;
    uint64_t channel_bytes;
    switch (shape->Format) {
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        channel_bytes = 4;
        break;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        channel_bytes = 2;
        break;
    default:
        channel_bytes = 1;
    }
    bool depth_is_layers = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    uint64_t elements = 0;
    for (unsigned level = 0; level < MIN(MAX(levels, 1), 32); level++)
        elements += MAX(shape->Width >> level, 1) * MAX(shape->Height >> level, 1) *
                    MAX(depth_is_layers ? shape->Depth : shape->Depth >> level, 1);
    return elements * shape->NumChannels * channel_bytes;
}

static uint64_t flat_array_bytes(const CUDA_ARRAY_DESCRIPTOR *flat) {
    return array_bytes(&(CUDA_ARRAY3D_DESCRIPTOR){flat->Width, flat->Height, 0, flat->Format,
                                                  flat->NumChannels, 0},
                       1);
}

// This needs no context: the properties name the device.
static void created(const CUpti_CallbackData *call, const cuMemCreate_params *p) {
    bool is_on_device = p->prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    uint32_t device = is_on_device ? (uint32_t)p->prop->location.id : 0;
    if (is_on_device)
        recorder_note_device(device);
    record_request(call, is_on_device ? ORIGIN_VIRTUAL : ORIGIN_VIRTUAL_HOST, device, p->handle,
                   p->size, NULL);
}

static void mapping_changed(enum event_kind kind, uint64_t address, uint64_t bytes,
                            uint64_t handle) {
    if (kind == EVENT_MAP)
        arguments_admit(address, bytes);
    record_event(
        &(struct event){.kind = kind, .address = address, .bytes = bytes, .handle = handle});
}

#define TAKES ON_SUCCESS_OR_NO_MEMORY
#define TAKES_FROM_POOL(X, function, owner) \
    X(function, TAKES, allocated_in_stream(call, p->owner, p->dptr, p->bytesize, p->hStream))

#define CALLS(X) \
    X(cuMemAlloc_v2, TAKES, allocated(call, ORIGIN_PLAIN, p->dptr, p->bytesize)) \
    X(cuMemAllocPitch_v2, TAKES, allocated_rows(call, p)) \
    X(cuMemAllocManaged, TAKES, allocated(call, ORIGIN_MANAGED, p->dptr, p->bytesize)) \
    X(cuMemFree_v2, ON_ENTRY, freed(ORIGIN_PLAIN, p->dptr)) \
    TAKES_FROM_POOL(X, cuMemAllocAsync, hStream) \
    TAKES_FROM_POOL(X, cuMemAllocAsync_ptsz, hStream) \
    TAKES_FROM_POOL(X, cuMemAllocFromPoolAsync, pool) \
    TAKES_FROM_POOL(X, cuMemAllocFromPoolAsync_ptsz, pool) \
    X(cuMemFreeAsync, ON_ENTRY, freed_in_stream(ORIGIN_STREAM_ORDERED, p->dptr, p->hStream)) \
    X(cuMemFreeAsync_ptsz, ON_ENTRY, freed_in_stream(ORIGIN_STREAM_ORDERED, p->dptr, p->hStream)) \
    X(cuMemAllocHost_v2, TAKES, allocated(call, ORIGIN_PINNED, p->pp, p->bytesize)) \
    X(cuMemHostAlloc, TAKES, allocated(call, ORIGIN_PINNED, p->pp, p->bytesize)) \
    X(cuMemHostRegister_v2, TAKES, allocated(call, ORIGIN_PINNED, &p->p, p->bytesize)) \
    X(cuMemFreeHost, ON_ENTRY, freed(ORIGIN_PINNED, (uint64_t)p->p)) \
    X(cuMemHostUnregister, ON_ENTRY, freed(ORIGIN_PINNED, (uint64_t)p->p)) \
    X(cuArrayCreate_v2, TAKES, \
      allocated(call, ORIGIN_ARRAY, p->pHandle, flat_array_bytes(p->pAllocateArray))) \
    X(cuArray3DCreate_v2, TAKES, \
      allocated(call, ORIGIN_ARRAY, p->pHandle, array_bytes(p->pAllocateArray, 1))) \
    X(cuMipmappedArrayCreate, TAKES, \
      allocated(call, ORIGIN_ARRAY, p->pHandle, \
                array_bytes(p->pMipmappedArrayDesc, p->numMipmapLevels))) \
    X(cuArrayDestroy, ON_ENTRY, freed(ORIGIN_ARRAY, (uint64_t)p->hArray)) \
    X(cuMipmappedArrayDestroy, ON_ENTRY, freed(ORIGIN_ARRAY, (uint64_t)p->hMipmappedArray)) \
    X(cuMemCreate, TAKES, created(call, p)) \
    X(cuMemRelease, ON_ENTRY, freed(ORIGIN_VIRTUAL, p->handle)) \
    X(cuMemMap, ON_SUCCESS, mapping_changed(EVENT_MAP, p->ptr, p->size, p->handle)) \
    X(cuMemUnmap, ON_ENTRY, mapping_changed(EVENT_UNMAP, p->ptr, p->size, 0)) \
    X(cuMemRetainAllocationHandle, ON_SUCCESS, \
      mapping_changed(EVENT_RETAIN, (uint64_t)p->addr, 0, *p->handle)) \
    X(cuIpcOpenMemHandle, ON_SUCCESS, allocated(call, ORIGIN_IMPORTED, p->pdptr, 0)) \
    X(cuIpcOpenMemHandle_v2, ON_SUCCESS, allocated(call, ORIGIN_IMPORTED, p->pdptr, 0)) \
    X(cuMemPoolImportPointer, ON_SUCCESS, allocated(call, ORIGIN_IMPORTED, p->ptr_out, 0)) \
    X(cuIpcCloseMemHandle, ON_ENTRY, freed(ORIGIN_IMPORTED, p->dptr))

CALLS(DEFINE_HANDLER)
const struct driver_call MEMORY_CALLS[] = {CALLS(HANDLER_ROW){0}};
