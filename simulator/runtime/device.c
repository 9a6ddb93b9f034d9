// Devices, errors and versions.
#include "simulator/errors.h"
#include "simulator/runtime/runtime.h"

// CUDA 11's runtime is built from 12's headers, which only add to what it has.
#define VERSION_11 11060

static _Thread_local cudaError_t last_error;

cudaError_t runtime_result(CUresult result) {
    if (result != CUDA_SUCCESS)
        last_error = (cudaError_t)result;
    return (cudaError_t)result;
}

cudaError_t cudaPeekAtLastError(void) {
    return last_error;
}

cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorName(cudaError_t error) {
#define X(driver, runtime, message) \
    if (error == (runtime)) \
        return #runtime;
    SIM_ERRORS(X)
#undef X
    return "unrecognized error code";
}

const char *cudaGetErrorString(cudaError_t error) {
    const char *message;
    return cuGetErrorString((CUresult)error, &message) ? "unrecognized error code" : message;
}

cudaError_t cudaDriverGetVersion(int *version) {
    return runtime_result(cuDriverGetVersion(version));
}

cudaError_t cudaRuntimeGetVersion(int *version) {
    *version = RUNTIME_MAJOR == 11 ? VERSION_11 : CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *status) {
    return WITH_DRIVER(cuGetProcAddress(symbol, function, (int)version, flags,
                                        (CUdriverProcAddressQueryResult *)status));
}

#if CUDART_VERSION < 13000
cudaError_t cudaGetDriverEntryPoint(const char *symbol, void **function, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *status) {
    return cudaGetDriverEntryPointByVersion(symbol, function, CUDART_VERSION, flags, status);
}
#endif

cudaError_t cudaGetDeviceCount(int *count) {
    return WITH_DRIVER(cuDeviceGetCount(count));
}

cudaError_t cudaGetDevice(int *device) {
    *device = 0;
    return WITH_DRIVER(sim_current_context() ? cuCtxGetDevice(device) : CUDA_SUCCESS);
}

cudaError_t cudaSetDevice(int device) {
    CUcontext context;
    return WITH_DRIVER(cuDevicePrimaryCtxRetain(&context, device) ?: cuCtxSetCurrent(context));
}

cudaError_t cudaDeviceReset(void) {
    int device;
    return cudaGetDevice(&device) ?: runtime_result(cuDevicePrimaryCtxReset(device));
}

cudaError_t cudaDeviceSynchronize(void) {
    return WITH_CONTEXT(cuCtxSynchronize());
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    return WITH_DRIVER(cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device));
}

cudaError_t cudaDeviceGetPCIBusId(char *id, int size, int device) {
    return WITH_DRIVER(cuDeviceGetPCIBusId(id, size, device));
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) {
    return WITH_DRIVER(cuDeviceCanAccessPeer(can, device, peer));
}

static int attribute_of(int device, CUdevice_attribute attribute) {
    int value = 0;
    cuDeviceGetAttribute(&value, attribute, device);
    return value;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
#define GET(name) attribute_of(device, CU_DEVICE_ATTRIBUTE_##name)
    cuInit(0);
    *properties = (struct cudaDeviceProp){
        .major = GET(COMPUTE_CAPABILITY_MAJOR),
        .minor = GET(COMPUTE_CAPABILITY_MINOR),
        .multiProcessorCount = GET(MULTIPROCESSOR_COUNT),
        .warpSize = GET(WARP_SIZE),
        .maxThreadsPerBlock = GET(MAX_THREADS_PER_BLOCK),
        .maxThreadsPerMultiProcessor = GET(MAX_THREADS_PER_MULTIPROCESSOR),
        .maxBlocksPerMultiProcessor = GET(MAX_BLOCKS_PER_MULTIPROCESSOR),
        .maxThreadsDim = {GET(MAX_BLOCK_DIM_X), GET(MAX_BLOCK_DIM_Y), GET(MAX_BLOCK_DIM_Z)},
        .maxGridSize = {GET(MAX_GRID_DIM_X), GET(MAX_GRID_DIM_Y), GET(MAX_GRID_DIM_Z)},
        .sharedMemPerBlock = GET(MAX_SHARED_MEMORY_PER_BLOCK),
        .sharedMemPerBlockOptin = GET(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .sharedMemPerMultiprocessor = GET(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .regsPerBlock = GET(MAX_REGISTERS_PER_BLOCK),
        .regsPerMultiprocessor = GET(MAX_REGISTERS_PER_MULTIPROCESSOR),
        .totalConstMem = GET(TOTAL_CONSTANT_MEMORY),
        .textureAlignment = GET(TEXTURE_ALIGNMENT),
        .l2CacheSize = GET(L2_CACHE_SIZE),
        .memoryBusWidth = GET(GLOBAL_MEMORY_BUS_WIDTH),
        .pciBusID = GET(PCI_BUS_ID),
        .unifiedAddressing = GET(UNIFIED_ADDRESSING),
        .managedMemory = GET(MANAGED_MEMORY),
        .canMapHostMemory = GET(CAN_MAP_HOST_MEMORY),
        .concurrentKernels = GET(CONCURRENT_KERNELS),
        .cooperativeLaunch = GET(COOPERATIVE_LAUNCH),
        .memoryPoolsSupported = GET(MEMORY_POOLS_SUPPORTED),
    };
#undef GET
    cuDeviceGetName(properties->name, sizeof properties->name, device);
    cuDeviceGetUuid_v2(&properties->uuid, device);
    return runtime_result(cuDeviceTotalMem(&properties->totalGlobalMem, device));
}

#if RUNTIME_MAJOR == 11
#undef cudaGetDeviceProperties
cudaError_t cudaGetDeviceProperties(void *properties, int device) {
    struct cudaDeviceProp longer;
    cudaError_t error = cudaGetDeviceProperties_v2(&longer, device);
    memcpy(properties, &longer, offsetof(struct cudaDeviceProp, hostRegisterSupported));
    return error;
}
#endif
