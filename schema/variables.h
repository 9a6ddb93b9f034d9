// The environment variables through which a job is told to record.
#pragma once

#define VARIABLE_CUDA_INJECTION "CUDA_INJECTION64_PATH"
#define VARIABLE_NVTX_INJECTION "NVTX_INJECTION64_PATH"

#define VARIABLE_OUTPUT "VRAMTRACE_OUTPUT"
#define DEFAULT_OUTPUT "trace.db"

#define VARIABLE_CUPTI "VRAMTRACE_CUPTI"
#define VARIABLE_LEVEL "VRAMTRACE_LEVEL"
#define VARIABLE_BUDGET "VRAMTRACE_BUDGET"
#define VARIABLE_KERNEL_TIMES "VRAMTRACE_KERNEL_TIMES"
#define VARIABLE_HELPER "VRAMTRACE_HELPER"
#define VARIABLE_HOLDERS "VRAMTRACE_HOLDERS"
#define VARIABLE_SCAN_EVERY_MS "VRAMTRACE_SCAN_EVERY_MS"

// A file to which each process appends its trace's path, if it has one, and a NUL. `analyzer run`
// sets it.
#define VARIABLE_LIST "VRAMTRACE_LIST"
// When `run` began, in nanoseconds of Unix time.
#define VARIABLE_RUN_START "VRAMTRACE_RUN_START"
