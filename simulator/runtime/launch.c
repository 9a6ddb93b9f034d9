// Launches, and questions about kernels.
#include "simulator/runtime/runtime.h"

// The arguments of one <<<...>>> may launch kernels of their own.
#define MAX_NESTED_CONFIGURATIONS 16

static _Thread_local cudaLaunchConfig_t configurations[MAX_NESTED_CONFIGURATIONS];
static _Thread_local int nested;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
    if (nested == MAX_NESTED_CONFIGURATIONS)
        return 1;
    configurations[nested++] = (cudaLaunchConfig_t){grid, block, shared_bytes, stream, NULL, 0};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream) {
    if (!nested)
        return cudaErrorMissingConfiguration;
    const cudaLaunchConfig_t *config = &configurations[--nested];
    *grid = config->gridDim;
    *block = config->blockDim;
    *shared_bytes = config->dynamicSmemBytes;
    *stream = config->stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub) {
    return WITH_DRIVER(registry_find_kernel(kernel, stub));
}

static CUresult find_function(CUfunction *function, const void *stub) {
    CUkernel kernel;
    return registry_find_kernel(&kernel, stub) ?: cuKernelGetFunction(function, kernel);
}

// Passes the CUkernel itself, so that its module loads in the middle of the launch.
static CUresult launch(const void *stub, dim3 grid, dim3 block, void **arguments,
                       size_t shared_bytes, cudaStream_t stream, bool is_cooperative) {
    CUkernel kernel;
    CUresult result = registry_find_kernel(&kernel, stub);
    if (result != CUDA_SUCCESS)
        return result;
#define SHAPE \
    (CUfunction) kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, \
        (unsigned)shared_bytes, stream, arguments
    return is_cooperative ? cuLaunchCooperativeKernel(SHAPE) : cuLaunchKernel(SHAPE, NULL);
#undef SHAPE
}

cudaError_t cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
    return TRACED(cudaLaunchKernel, v7000,
                  launch(stub, grid, block, arguments, shared_bytes, stream, false), stub, grid,
                  block, arguments, shared_bytes, stream);
}
ALSO_AS(cudaLaunchKernel, _ptsz);

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream) {
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}
ALSO_AS(__cudaLaunchKernel, _ptsz);

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *stub,
                                void **arguments) {
    return cudaLaunchKernel(stub, config->gridDim, config->blockDim, arguments,
                            config->dynamicSmemBytes, config->stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void *stub, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
    return WITH_CONTEXT(launch(stub, grid, block, arguments, shared_bytes, stream, true));
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *stub) {
    return WITH_CONTEXT(find_function(function, stub));
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *out, const void *stub) {
    CUfunction function = NULL;
    cudaError_t error = cudaGetFuncBySymbol(&function, stub);
    if (error != cudaSuccess)
        return error;
    // The struct has grown from release to release, so only its old fields are written.
    memset(out, 0, offsetof(struct cudaFuncAttributes, preferredShmemCarveout) + sizeof(int));
    cuFuncGetAttribute(&out->maxThreadsPerBlock, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
    cuFuncGetAttribute(&out->numRegs, CU_FUNC_ATTRIBUTE_NUM_REGS, function);
    cuFuncGetAttribute(&out->ptxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION, function);
    cuFuncGetAttribute(&out->binaryVersion, CU_FUNC_ATTRIBUTE_BINARY_VERSION, function);
    cuFuncGetAttribute(&out->maxDynamicSharedSizeBytes,
                       CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function);
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *stub,
                                                          int threads, size_t shared_bytes) {
    return WITH_CONTEXT(
        cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, NULL, threads, shared_bytes));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *stub,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned flags) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, threads, shared_bytes);
}
