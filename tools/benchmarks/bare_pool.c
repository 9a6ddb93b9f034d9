// Stands in for PyTorch's pool with nothing but its reports to the profiler, so that the tracer's
// part can be timed alone. Its file is named as the real one is. bare_job.py calls it.
#include <cuda.h>
#include <stdint.h>

#include "schema/clock.h"

#define BLOCK_BYTES 512

struct c10_device {
    int8_t type;
    int8_t index;
};

void report_usage(
    void *address, int64_t change, size_t allocated, size_t reserved,
    struct c10_device device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

__attribute__((noinline)) void report_usage(void *address, int64_t change, size_t allocated,
                                            size_t reserved, struct c10_device device) {
    (void)address, (void)change, (void)allocated, (void)reserved, (void)device;
}

static const char PTX[] =
    ".version 7.0\n.target sm_50\n.address_size 64\n"
    ".visible .entry add(.param .u64 a, .param .u64 b, .param .u64 c) { ret; }";

static CUcontext context;
static CUfunction kernel;
static CUdeviceptr segment;
static size_t segment_bytes;
static _Atomic size_t allocated;

void pool_start(size_t blocks) {
    CUmodule module;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuModuleLoadData(&module, PTX);
    cuModuleGetFunction(&kernel, module, "add");
    cuMemAlloc(&segment, segment_bytes = blocks * BLOCK_BYTES);
}

static void change(size_t block, int64_t bytes) {
    allocated += (size_t)bytes;
    report_usage((void *)(segment + block * BLOCK_BYTES), bytes, allocated, segment_bytes,
                 (struct c10_device){1, 0});
}

static void launch(size_t block) {
    CUdeviceptr address = segment + block * BLOCK_BYTES;
    cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&address, &address, &segment},
                   NULL);
}

enum action {
    ALLOCATE,
    LAUNCH,
    FREE
};

// Does it to each of some blocks, and returns this thread's CPU nanoseconds for one.
double pool_act(enum action action, size_t first, size_t count) {
    cuCtxSetCurrent(context);
    uint64_t start_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (size_t block = first; block < first + count; block++) {
        if (action == LAUNCH)
            launch(block);
        else
            change(block, action == ALLOCATE ? BLOCK_BYTES : -BLOCK_BYTES);
    }
    return (double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - start_ns) / (double)count;
}
