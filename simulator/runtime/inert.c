// Entry points that change nothing on a device that computes nothing.
#define INERT(name) \
    int name(void) { \
        return 0; \
    }

INERT(__cudaRegisterFatBinaryEnd)
INERT(cudaDeviceEnablePeerAccess)
INERT(cudaDeviceSetGraphMemAttribute)
INERT(cudaDeviceSetLimit)
INERT(cudaFuncSetAttribute)
INERT(cudaFuncSetCacheConfig)
INERT(cudaKernelSetAttributeForDevice)
INERT(cudaMemAdvise)
INERT(cudaMemPoolSetAccess)
INERT(cudaMemPrefetchAsync)
INERT(cudaProfilerStart)
INERT(cudaProfilerStop)
INERT(cudaSetDeviceFlags)
