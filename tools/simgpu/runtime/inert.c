// Entry points that change nothing on a device that computes nothing, and ones that it lacks.
enum {
    SUCCESS = 0,
    NOT_SUPPORTED = 801
};

#define ANSWERS(result, name) \
    int name(void) { \
        return result; \
    }

ANSWERS(SUCCESS, __cudaRegisterFatBinaryEnd)
ANSWERS(SUCCESS, cudaDeviceEnablePeerAccess)
ANSWERS(SUCCESS, cudaDeviceSetGraphMemAttribute)
ANSWERS(SUCCESS, cudaDeviceSetLimit)
ANSWERS(SUCCESS, cudaFuncSetAttribute)
ANSWERS(SUCCESS, cudaFuncSetCacheConfig)
ANSWERS(SUCCESS, cudaKernelSetAttributeForDevice)
ANSWERS(SUCCESS, cudaMemAdvise)
ANSWERS(SUCCESS, cudaMemPoolSetAccess)
ANSWERS(SUCCESS, cudaMemPrefetchAsync)
ANSWERS(SUCCESS, cudaProfilerStart)
ANSWERS(SUCCESS, cudaProfilerStop)
ANSWERS(SUCCESS, cudaSetDeviceFlags)

ANSWERS(NOT_SUPPORTED, cudaGraphAddNode)
ANSWERS(NOT_SUPPORTED, cudaGraphConditionalHandleCreate)
ANSWERS(NOT_SUPPORTED, cudaGraphNodeGetDependencies)
ANSWERS(NOT_SUPPORTED, cudaGraphRetainUserObject)
ANSWERS(NOT_SUPPORTED, cudaIpcGetEventHandle)
ANSWERS(NOT_SUPPORTED, cudaIpcOpenEventHandle)
ANSWERS(NOT_SUPPORTED, cudaLibraryGetGlobal)
ANSWERS(NOT_SUPPORTED, cudaLibraryGetKernel)
ANSWERS(NOT_SUPPORTED, cudaLibraryGetKernelCount)
ANSWERS(NOT_SUPPORTED, cudaLibraryGetManaged)
ANSWERS(NOT_SUPPORTED, cudaLibraryGetUnifiedFunction)
ANSWERS(NOT_SUPPORTED, cudaLibraryLoadData)
ANSWERS(NOT_SUPPORTED, cudaLibraryLoadFromFile)
ANSWERS(NOT_SUPPORTED, cudaLibraryUnload)
ANSWERS(NOT_SUPPORTED, cudaStreamBeginCaptureToGraph)
ANSWERS(NOT_SUPPORTED, cudaStreamUpdateCaptureDependencies)
ANSWERS(NOT_SUPPORTED, cudaUserObjectCreate)
ANSWERS(NOT_SUPPORTED, cudaUserObjectRelease)
