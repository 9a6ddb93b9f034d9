// The errors that the simulated device gives: X(driver's name, runtime's name, message).
// The two APIs use the same numbers for them.
#pragma once

#define SIM_ERRORS(X) \
    X(CUDA_SUCCESS, cudaSuccess, "no error") \
    X(CUDA_ERROR_INVALID_VALUE, cudaErrorInvalidValue, "invalid argument") \
    X(CUDA_ERROR_OUT_OF_MEMORY, cudaErrorMemoryAllocation, "out of memory") \
    X(CUDA_ERROR_NOT_INITIALIZED, cudaErrorInitializationError, "initialization error") \
    X(CUDA_ERROR_DEINITIALIZED, cudaErrorCudartUnloading, "driver shutting down") \
    X(CUDA_ERROR_INVALID_DEVICE, cudaErrorInvalidDevice, "invalid device ordinal") \
    X(CUDA_ERROR_INVALID_IMAGE, cudaErrorInvalidKernelImage, "device kernel image is invalid") \
    X(CUDA_ERROR_INVALID_CONTEXT, cudaErrorDeviceUninitialized, "invalid device context") \
    X(CUDA_ERROR_FILE_NOT_FOUND, cudaErrorFileNotFound, "file not found") \
    X(CUDA_ERROR_INVALID_HANDLE, cudaErrorInvalidResourceHandle, "invalid resource handle") \
    X(CUDA_ERROR_ILLEGAL_STATE, cudaErrorIllegalState, "not allowed in the present state") \
    X(CUDA_ERROR_NOT_FOUND, cudaErrorSymbolNotFound, "named symbol not found") \
    X(CUDA_ERROR_NOT_SUPPORTED, cudaErrorNotSupported, "not supported by the simulated device") \
    X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cudaErrorStreamCaptureUnsupported, \
      "operation not permitted when stream is capturing")
