// Allocations and pools.
#include <string.h>

#include "simulator/runtime/runtime.h"

// The driver refuses an empty block; the runtime gives a null pointer for it.
#define UNLESS_EMPTY(address, bytes, call) ((bytes) ? (call) : (*(address) = NULL, CUDA_SUCCESS))

cudaError_t cudaMalloc(void **address, size_t bytes) {
    return TRACED(cudaMalloc, v3020,
                  UNLESS_EMPTY(address, bytes, cuMemAlloc((CUdeviceptr *)address, bytes)), address,
                  bytes);
}

cudaError_t cudaFree(void *address) {
    return TRACED(cudaFree, v3020, cuMemFree((CUdeviceptr)address), address);
}

cudaError_t cudaMallocPitch(void **address, size_t *pitch, size_t width, size_t height) {
    return TRACED(cudaMallocPitch, v3020,
                  cuMemAllocPitch((CUdeviceptr *)address, pitch, width, height, 4), address, pitch,
                  width, height);
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *volume, struct cudaExtent extent) {
    *volume = (struct cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
    return cudaMallocPitch(&volume->ptr, &volume->pitch, extent.width,
                           extent.height * extent.depth);
}

cudaError_t cudaMallocManaged(void **address, size_t bytes, unsigned flags) {
    return TRACED(
        cudaMallocManaged, v6000,
        UNLESS_EMPTY(address, bytes, cuMemAllocManaged((CUdeviceptr *)address, bytes, flags)),
        address, bytes, flags);
}

cudaError_t cudaHostAlloc(void **address, size_t bytes, unsigned flags) {
    return TRACED(cudaHostAlloc, v3020,
                  UNLESS_EMPTY(address, bytes, cuMemHostAlloc(address, bytes, flags)), address,
                  bytes, flags);
}

cudaError_t cudaMallocHost(void **address, size_t bytes) {
    return cudaHostAlloc(address, bytes, 0);
}

cudaError_t cudaFreeHost(void *address) {
    return TRACED(cudaFreeHost, v3020, address ? cuMemFreeHost(address) : CUDA_SUCCESS, address);
}

cudaError_t cudaHostRegister(void *address, size_t bytes, unsigned flags) {
    return WITH_CONTEXT(cuMemHostRegister(address, bytes, flags));
}

cudaError_t cudaHostUnregister(void *address) {
    return WITH_CONTEXT(cuMemHostUnregister(address));
}

cudaError_t cudaHostGetDevicePointer(void **on_device, void *on_host, unsigned flags) {
    return WITH_CONTEXT(cuPointerGetAttribute(on_device, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                              (CUdeviceptr)on_host));
}

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                   enum cudaChannelFormatKind kind) {
    return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *channels,
                              struct cudaExtent extent, unsigned flags) {
    CUDA_ARRAY3D_DESCRIPTOR shape = {
        .Width = extent.width,
        .Height = extent.height,
        .Depth = extent.depth,
        .Format = channels->x == 8    ? CU_AD_FORMAT_UNSIGNED_INT8
                  : channels->x == 16 ? CU_AD_FORMAT_UNSIGNED_INT16
                                      : CU_AD_FORMAT_UNSIGNED_INT32,
        .NumChannels = 1 + !!channels->y + !!channels->z + !!channels->w,
        .Flags = flags,
    };
    return WITH_CONTEXT(cuArray3DCreate((CUarray *)array, &shape));
}

cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *channels,
                            size_t width, size_t height, unsigned flags) {
    return cudaMalloc3DArray(array, channels, (struct cudaExtent){width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
    return WITH_CONTEXT(array ? cuArrayDestroy((CUarray)array) : CUDA_SUCCESS);
}

cudaError_t cudaMallocAsync(void **address, size_t bytes, cudaStream_t stream) {
    return TRACED(cudaMallocAsync, v11020, cuMemAllocAsync((CUdeviceptr *)address, bytes, stream),
                  address, bytes, stream);
}
ALSO_AS(cudaMallocAsync, _ptsz);

cudaError_t cudaMallocFromPoolAsync(void **address, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
    return WITH_CONTEXT(cuMemAllocFromPoolAsync((CUdeviceptr *)address, bytes, pool, stream));
}
ALSO_AS(cudaMallocFromPoolAsync, _ptsz);

cudaError_t cudaFreeAsync(void *address, cudaStream_t stream) {
    return TRACED(cudaFreeAsync, v11020, cuMemFreeAsync((CUdeviceptr)address, stream), address,
                  stream);
}
ALSO_AS(cudaFreeAsync, _ptsz);

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device) {
    return WITH_DRIVER(cuDeviceGetDefaultMemPool(pool, device));
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t *pool, int device) {
    return cudaDeviceGetDefaultMemPool(pool, device);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const struct cudaMemPoolProps *properties) {
    return WITH_CONTEXT(cuMemPoolCreate(pool, (const CUmemPoolProps *)properties));
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
    return WITH_DRIVER(cuMemPoolDestroy(pool));
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t keep) {
    return WITH_DRIVER(cuMemPoolTrimTo(pool, keep));
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr which, void *value) {
    return WITH_DRIVER(cuMemPoolGetAttribute(pool, (CUmemPool_attribute)which, value));
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr which, void *value) {
    return WITH_DRIVER(cuMemPoolSetAttribute(pool, (CUmemPool_attribute)which, value));
}

// Graphs own no memory here.
cudaError_t cudaDeviceGetGraphMemAttribute(int device, enum cudaGraphMemAttributeType which,
                                           void *value) {
    *(uint64_t *)value = 0;
    return cudaSuccess;
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *address) {
    return WITH_CONTEXT(cuIpcGetMemHandle((CUipcMemHandle *)handle, (CUdeviceptr)address));
}

cudaError_t cudaIpcOpenMemHandle(void **address, cudaIpcMemHandle_t handle, unsigned flags) {
    CUipcMemHandle same;
    memcpy(&same, &handle, sizeof same);
    return WITH_CONTEXT(cuIpcOpenMemHandle((CUdeviceptr *)address, same, flags));
}

cudaError_t cudaIpcCloseMemHandle(void *address) {
    return WITH_CONTEXT(cuIpcCloseMemHandle((CUdeviceptr)address));
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    return WITH_CONTEXT(cuMemGetInfo(free_bytes, total_bytes));
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *out, const void *pointer) {
    CUdeviceptr address = (CUdeviceptr)pointer;
    unsigned type;
    unsigned is_managed;
    *out = (struct cudaPointerAttributes){.type = cudaMemoryTypeUnregistered, .device = -2};
    if (cuInit(0) || cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address))
        return WITH_DRIVER(CUDA_SUCCESS);
    cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);
    cuPointerGetAttribute(&out->device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
    out->type = is_managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    out->devicePointer = (void *)pointer;
    out->hostPointer = out->type == cudaMemoryTypeDevice ? NULL : (void *)pointer;
    return cudaSuccess;
}
