// Copies and memsets.
#include <string.h>

#include "simulator/driver/driver.h"

static bool host_can_reach(uint64_t address) {
    const struct block *block = blocks_find(address);
    return !block || block->type == BLOCK_MANAGED || block->type == BLOCK_PINNED ||
           block->type == BLOCK_REGISTERED;
}

// Mappings may follow one another, so only other blocks have an end to run past.
static bool overruns(uint64_t address, uint64_t bytes) {
    const struct block *block = blocks_find(address);
    return !address || (block && block->type != BLOCK_MAPPED && block->type != BLOCK_REGISTERED &&
                        bytes > block->address + block->bytes - address);
}

static CUresult copy(uint64_t target, uint64_t source, size_t bytes, CUstream stream) {
    if (bytes && (overruns(target, bytes) || overruns(source, bytes)))
        return CUDA_ERROR_INVALID_VALUE;
    truth.copies++;
    if (!bytes || capture_takes(stream, NULL))
        return CUDA_SUCCESS;
    if (host_can_reach(target) && host_can_reach(source))
        memmove((void *)target, (void *)source, bytes);
    else if (host_can_reach(target))
        contents_read((void *)target, source, bytes);
    else if (host_can_reach(source))
        contents_write(target, (void *)source, bytes);
    else
        contents_forget(target, bytes);
    return CUDA_SUCCESS;
}

#define COPIES(name, synchronous, asynchronous, Target, Source) \
    CUresult name##synchronous(Target target, Source source, size_t bytes) { \
        return TRACED_AS_EITHER(name##synchronous, _ptds, \
                                copy((uint64_t)target, (uint64_t)source, bytes, NULL), target, \
                                source, bytes); \
    } \
    CUresult name##asynchronous(Target target, Source source, size_t bytes, CUstream stream) { \
        return TRACED_AS_EITHER(name##asynchronous, _ptsz, \
                                copy((uint64_t)target, (uint64_t)source, bytes, stream), target, \
                                source, bytes, stream); \
    }

COPIES(cuMemcpy, , Async, CUdeviceptr, CUdeviceptr)
COPIES(cuMemcpyHtoD, _v2, Async_v2, CUdeviceptr, const void *)
COPIES(cuMemcpyDtoH, _v2, Async_v2, void *, CUdeviceptr)
COPIES(cuMemcpyDtoD, _v2, Async_v2, CUdeviceptr, CUdeviceptr)

CUresult cuMemcpyPeerAsync(CUdeviceptr target, CUcontext target_context, CUdeviceptr source,
                           CUcontext source_context, size_t bytes, CUstream stream) {
    return TRACED_AS_EITHER(cuMemcpyPeerAsync, _ptsz, copy(target, source, bytes, stream), target,
                            target_context, source, source_context, bytes, stream);
}

// Moves no data.
static CUresult copy_rows(CUstream stream) {
    truth.copies++;
    capture_takes(stream, NULL);
    return CUDA_SUCCESS;
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *rows, CUstream stream) {
    return TRACED_AS_EITHER(cuMemcpy2DAsync_v2, _ptsz, copy_rows(stream), rows, stream);
}

static CUresult fill(CUdeviceptr target, const void *value, size_t value_bytes, size_t count,
                     CUstream stream) {
    if (count && (!blocks_find(target) || overruns(target, count * value_bytes)))
        return CUDA_ERROR_INVALID_VALUE;
    truth.memsets++;
    if (capture_takes(stream, NULL))
        return CUDA_SUCCESS;
    if (!host_can_reach(target))
        contents_forget(target, count * value_bytes);
    else
        for (size_t i = 0; i < count; i++)
            memcpy((uint8_t *)target + i * value_bytes, value, value_bytes);
    return CUDA_SUCCESS;
}

#define MEMSETS(name, Value) \
    CUresult name##_v2(CUdeviceptr target, Value value, size_t count) { \
        return TRACED_AS_EITHER(name##_v2, _ptds, fill(target, &value, sizeof value, count, NULL), \
                                target, value, count); \
    } \
    CUresult name##Async(CUdeviceptr target, Value value, size_t count, CUstream stream) { \
        return TRACED_AS_EITHER(name##Async, _ptsz, \
                                fill(target, &value, sizeof value, count, stream), target, value, \
                                count, stream); \
    }

MEMSETS(cuMemsetD8, unsigned char)
MEMSETS(cuMemsetD16, unsigned short)
MEMSETS(cuMemsetD32, unsigned)
