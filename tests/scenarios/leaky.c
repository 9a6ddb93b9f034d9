// The demo: a filter that is run over a stream of frames, and forgets to free one of its buffers.
// It uses only the driver and PTX, so it needs no toolkit and runs on any GPU.
#include <cuda.h>

#include "check.h"

#define FRAMES 300
#define FRAME_BYTES (1 << 20)

#define COPYING_KERNEL(name) \
    ".visible .entry " name "(.param .u64 out, .param .u64 in) {\n" \
    "  .reg .u64 %to, %from; .reg .f32 %value;\n" \
    "  ld.param.u64 %to, [out]; ld.param.u64 %from, [in];\n" \
    "  ld.global.f32 %value, [%from]; st.global.f32 [%to], %value; ret;\n" \
    "}\n"

static const char PTX[] = ".version 7.0\n.target sm_50\n.address_size 64\n" //
    COPYING_KERNEL("blur_rows") COPYING_KERNEL("blur_columns");

static void launch(CUmodule module, const char *name, CUdeviceptr out, CUdeviceptr in) {
    CUfunction kernel;
    CHECK(cuModuleGetFunction(&kernel, module, name));
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&out, &in}, NULL));
}

static void blur(CUmodule module, CUdeviceptr frame) {
    CUdeviceptr scratch;
    CHECK(cuMemAlloc(&scratch, FRAME_BYTES));
    launch(module, "blur_rows", scratch, frame);
    launch(module, "blur_columns", frame, scratch);
}

int main(void) {
    CUcontext context;
    CUmodule module;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, PTX));
    for (int i = 0; i < FRAMES; i++) {
        CUdeviceptr frame;
        CHECK(cuMemAlloc(&frame, FRAME_BYTES));
        CHECK(cuMemsetD8(frame, 0, FRAME_BYTES));
        blur(module, frame);
        CHECK(cuMemFree(frame));
    }
    CHECK(cuCtxSynchronize());
}
