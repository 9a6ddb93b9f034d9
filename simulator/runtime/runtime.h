// The inside of the simulated libcudart: each call is a driver call on the thread's device.
// The two APIs number their errors, attributes and flags alike, and share their handles.
#pragma once

#include <cuda_runtime_api.h>

#include "schema/basics.h"
#include "simulator/tool_interface.h"

// Remembers a failure for cudaGetLastError.
cudaError_t runtime_result(CUresult result);

#define WITH_DRIVER(body) runtime_result(cuInit(0) ?: (body))
#define WITH_CONTEXT(body) runtime_result(sim_ensure_context() ?: (body))

// With a runtime callback around the driver's.
#define TRACED(function, version, body, ...) \
    ({ \
        struct sim_call call_ = {.domain = CUPTI_CB_DOMAIN_RUNTIME_API, \
                                 .id = CUPTI_RUNTIME_TRACE_CBID_##function##_##version, \
                                 .name = #function, \
                                 .params = &(function##_##version##_params){__VA_ARGS__}, \
                                 .params_size = sizeof(function##_##version##_params)}; \
        cuInit(0); \
        sim_call_enter(&call_); \
        cudaError_t result_ = WITH_CONTEXT(body); \
        sim_call_exit(&call_, result_); \
        result_; \
    })

// What `nvcc --default-stream per-thread` calls in place of `function`.
#define ALSO_AS(function, suffix) \
    extern typeof(function) function##suffix __attribute__((alias(#function)))

// A host stub's kernel; anything else is taken to be a kernel handle already.
CUresult registry_find_kernel(CUkernel *kernel, const void *stub);
