// A job that marks its steps, and shows its own pool and compiler. Its ranges are named so that
// they would be taken for the steps.
#include <cuda.h>

#include "check.h"
#include "include/vramtrace.h"

#define STEPS 30
#define BLOCK_BYTES 8192

int main(void) {
    CUcontext context;
    CUdeviceptr heap;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuMemAlloc(&heap, 2 << 20));
    char *next = (char *)heap;
    for (int step = 0; step < STEPS; step++) {
        vramtrace_step();
        for (int part = 0; part < 3; part++) {
            vramtrace_range_begin("microbatch");
            vramtrace_block_made(0, next, BLOCK_BYTES / 2);
            vramtrace_block_freed(next);
            vramtrace_range_end();
        }
        vramtrace_block_made(0, next, BLOCK_BYTES); // mark: kept
        next += BLOCK_BYTES;
        char arguments[32];
        snprintf(arguments, sizeof arguments, "float32[%d]", step);
        vramtrace_compiled("fused", arguments, 0.001); // mark: compiled
    }
    puts("done");
}
