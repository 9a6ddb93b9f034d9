// A job that takes a step every 100 ms, until it runs out of memory or a file named "stop" appears.
// usage: paced MEBIBYTES_LEAKED_A_STEP BLOCKS_A_STEP
#include <cuda.h>
#include <unistd.h>

#include "check.h"

#define STEP_US 100000

int main(int argc, char **argv) {
    CHECK(argc != 3);
    size_t leaked = strtoul(argv[1], NULL, 10) << 20;
    CUcontext context;
    CHECK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    while (access("stop", F_OK) != 0) {
        CUdeviceptr block;
        for (size_t i = strtoul(argv[2], NULL, 10); i > 0; i--) {
            CHECK(cuMemAlloc(&block, i << 10));
            CHECK(cuMemsetD8(block, 0, 1));
            CHECK(cuMemFree(block));
        }
        if (leaked)
            CHECK(cuMemAlloc(&block, leaked)); // mark: leak
        usleep(STEP_US);
    }
}
