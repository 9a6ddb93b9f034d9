// Blocks that belong to a context: plain, pitched, managed, pinned, arrays and IPC.
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "simulator/driver/driver.h"

#define PITCH_ALIGNMENT 512

static bool is_on_device(enum block_type type) {
    return type == BLOCK_DEVICE || type == BLOCK_ARRAY;
}

static void record(const struct block *block, bool is_release) {
    if (is_on_device(block->type) || block->type == BLOCK_MANAGED)
        books_add_requested(is_release ? -(int64_t)block->bytes : (int64_t)block->bytes);
    if (block->type == BLOCK_DEVICE)
        tool_record((struct sim_activity){.kind = CUPTI_ACTIVITY_KIND_MEMORY2,
                                          .device = (uint32_t)block->device,
                                          .is_release = is_release,
                                          .address = block->address,
                                          .bytes = block->bytes});
}

// `out` points to a CUdeviceptr, a host pointer or an array handle: all are the address.
static CUresult allocate(void *out, uint64_t bytes, enum block_type type) {
    CUcontext context = live_context();
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!out || !bytes)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = capture_check_unsafe_call();
    if (result != CUDA_SUCCESS)
        return result;
    uint64_t address =
        is_on_device(type) ? pages_take(context->device, bytes) : addresses_reserve(bytes);
    if (!address)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (type == BLOCK_MANAGED || type == BLOCK_PINNED)
        mprotect((void *)address, bytes, PROT_READ | PROT_WRITE);
    struct block block = {address, bytes, type, context->device, context, NULL};
    blocks_add(block);
    record(&block, false);
    memcpy(out, &address, sizeof address);
    return CUDA_SUCCESS;
}

void memory_release(struct block *block) {
    if (is_on_device(block->type))
        pages_give_back(block->device, block->address, block->bytes);
    else if (block->type != BLOCK_REGISTERED)
        addresses_release(block->address, block->bytes);
    record(block, true);
    blocks_remove(block);
}

static CUresult release(uint64_t address, enum block_type type) {
    struct block *block = blocks_find(address);
    if (!block || block->address != address || block->type != type)
        return CUDA_ERROR_INVALID_VALUE;
    memory_release(block);
    return CUDA_SUCCESS;
}

CUresult memory_free(CUdeviceptr address) {
    struct block *block = blocks_find(address);
    if (!address)
        return CUDA_SUCCESS;
    if (block && block->type == BLOCK_POOLED && block->address == address)
        return pool_free(block);
    return release(address, block && block->type == BLOCK_MANAGED ? BLOCK_MANAGED : BLOCK_DEVICE);
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
    return TRACED(cuMemAlloc_v2, allocate(address, bytes, BLOCK_DEVICE), address, bytes);
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    return TRACED(cuMemFree_v2, capture_check_unsafe_call() ?: memory_free(address), address);
}

static CUresult allocate_pitched(CUdeviceptr *address, size_t *pitch, size_t width, size_t height) {
    size_t rounded = round_up(width, PITCH_ALIGNMENT);
    return allocate(address, rounded * height, BLOCK_DEVICE) ?: ANSWER(pitch, rounded);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned element_bytes) {
    return TRACED(cuMemAllocPitch_v2, allocate_pitched(address, pitch, width, height), address,
                  pitch, width, height, element_bytes);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
    return TRACED(cuMemAllocManaged, allocate(address, bytes, BLOCK_MANAGED), address, bytes,
                  flags);
}

CUresult cuMemAllocHost_v2(void **address, size_t bytes) {
    return TRACED(cuMemAllocHost_v2, allocate(address, bytes, BLOCK_PINNED), address, bytes);
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
    return TRACED(cuMemHostAlloc, allocate(address, bytes, BLOCK_PINNED), address, bytes, flags);
}

CUresult cuMemFreeHost(void *address) {
    return TRACED(cuMemFreeHost, release((uint64_t)address, BLOCK_PINNED), address);
}

static CUresult register_host(uint64_t address, size_t bytes) {
    CUcontext context = live_context();
    if (!context || !bytes || blocks_find(address))
        return context ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_CONTEXT;
    blocks_add((struct block){address, bytes, BLOCK_REGISTERED, context->device, context, NULL});
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags) {
    return TRACED(cuMemHostRegister_v2, register_host((uint64_t)address, bytes), address, bytes,
                  flags);
}

CUresult cuMemHostUnregister(void *address) {
    return TRACED(cuMemHostUnregister, release((uint64_t)address, BLOCK_REGISTERED), address);
}

static CUresult allocate_array(void *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                               unsigned levels) {
    uint64_t channel_bytes = 4;
    if (shape->Format == CU_AD_FORMAT_UNSIGNED_INT8 || shape->Format == CU_AD_FORMAT_SIGNED_INT8)
        channel_bytes = 1;
    else if (shape->Format == CU_AD_FORMAT_UNSIGNED_INT16 ||
             shape->Format == CU_AD_FORMAT_SIGNED_INT16 || shape->Format == CU_AD_FORMAT_HALF)
        channel_bytes = 2;
    uint64_t elements = 0;
    for (unsigned level = 0; level < MIN(levels, 32); level++)
        elements += MAX(shape->Width >> level, 1) * MAX(shape->Height >> level, 1) *
                    MAX(shape->Depth >> level, 1);
    return allocate(handle, elements * shape->NumChannels * channel_bytes, BLOCK_ARRAY);
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *flat) {
    CUDA_ARRAY3D_DESCRIPTOR shape = {flat->Width,  flat->Height,      0,
                                     flat->Format, flat->NumChannels, 0};
    return TRACED(cuArrayCreate_v2, allocate_array(array, &shape, 1), array, flat);
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    return TRACED(cuArray3DCreate_v2, allocate_array(array, shape, 1), array, shape);
}

CUresult cuArrayDestroy(CUarray array) {
    return TRACED(cuArrayDestroy, release((uint64_t)array, BLOCK_ARRAY), array);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned levels) {
    return TRACED(cuMipmappedArrayCreate, allocate_array(array, shape, levels), array, shape,
                  levels);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) {
    return TRACED(cuMipmappedArrayDestroy, release((uint64_t)array, BLOCK_ARRAY), array);
}

union ipc_handle {
    CUipcMemHandle opaque;
    struct {
        pid_t owner;
        uint64_t bytes;
    };
};

static CUresult export_block(CUipcMemHandle *handle, const struct block *block) {
    if (!block || block->type != BLOCK_DEVICE)
        return CUDA_ERROR_INVALID_VALUE;
    return ANSWER(handle, ((union ipc_handle){.owner = getpid(), .bytes = block->bytes}).opaque);
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    return UNTRACED(export_block(handle, blocks_find(address)));
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle opaque, unsigned flags) {
    union ipc_handle handle = {opaque};
    return TRACED(cuIpcOpenMemHandle_v2,
                  handle.owner == getpid() ? CUDA_ERROR_INVALID_CONTEXT
                                           : allocate(address, handle.bytes, BLOCK_IMPORTED),
                  address, opaque, flags);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
    return TRACED(cuIpcCloseMemHandle, release(address, BLOCK_IMPORTED), address);
}

static CUresult get_info(size_t *free_bytes, size_t *total_bytes, CUcontext context) {
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return ANSWER(free_bytes, device_free_bytes(context->device))
               ?: cuDeviceTotalMem_v2(total_bytes, context->device);
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
    return UNTRACED(get_info(free_bytes, total_bytes, live_context()));
}
