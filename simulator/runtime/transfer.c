// Copies and memsets.
#include "simulator/runtime/runtime.h"

#define ON_DEVICE(pointer) ((CUdeviceptr)(pointer))
#define COPY(Async, ...) \
    (kind == cudaMemcpyHostToDevice   ? cuMemcpyHtoD##Async(ON_DEVICE(to), from, __VA_ARGS__) \
     : kind == cudaMemcpyDeviceToHost ? cuMemcpyDtoH##Async(to, ON_DEVICE(from), __VA_ARGS__) \
     : kind == cudaMemcpyDeviceToDevice \
         ? cuMemcpyDtoD##Async(ON_DEVICE(to), ON_DEVICE(from), __VA_ARGS__) \
         : cuMemcpy##Async(ON_DEVICE(to), ON_DEVICE(from), __VA_ARGS__))

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    return TRACED(cudaMemcpy, v3020, COPY(, bytes), to, from, bytes, kind);
}
ALSO_AS(cudaMemcpy, _ptds);

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return TRACED(cudaMemcpyAsync, v3020, COPY(Async, bytes, stream), to, from, bytes, kind,
                  stream);
}
ALSO_AS(cudaMemcpyAsync, _ptsz);

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                                size_t bytes, cudaStream_t stream) {
    return WITH_CONTEXT(
        cuMemcpyPeerAsync(ON_DEVICE(to), NULL, ON_DEVICE(from), NULL, bytes, stream));
}

cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device,
                           size_t bytes) {
    return cudaMemcpyPeerAsync(to, to_device, from, from_device, bytes, NULL);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t width, size_t height, enum cudaMemcpyKind kind,
                              cudaStream_t stream) {
    CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = ON_DEVICE(from),
                          .srcPitch = from_pitch,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = ON_DEVICE(to),
                          .dstPitch = to_pitch,
                          .WidthInBytes = width,
                          .Height = height};
    return WITH_CONTEXT(cuMemcpy2DAsync(&rows, stream));
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                         size_t width, size_t height, enum cudaMemcpyKind kind) {
    return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, NULL);
}

// A device variable lives in the host's shadow of it.
cudaError_t cudaGetSymbolAddress(void **address, const void *symbol) {
    *address = (void *)symbol;
    return cudaSuccess;
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t bytes, size_t offset,
                               enum cudaMemcpyKind kind) {
    return cudaMemcpy((char *)symbol + offset, from, bytes, kind);
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t bytes, size_t offset,
                                 enum cudaMemcpyKind kind) {
    return cudaMemcpy(to, (const char *)symbol + offset, bytes, kind);
}

cudaError_t cudaMemset(void *to, int value, size_t bytes) {
    return TRACED(cudaMemset, v3020, cuMemsetD8(ON_DEVICE(to), (uint8_t)value, bytes), to, value,
                  bytes);
}
ALSO_AS(cudaMemset, _ptds);

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream) {
    return TRACED(cudaMemsetAsync, v3020,
                  cuMemsetD8Async(ON_DEVICE(to), (uint8_t)value, bytes, stream), to, value, bytes,
                  stream);
}
ALSO_AS(cudaMemsetAsync, _ptsz);
