// NVTX ranges and marks. Each library that uses NVTX calls InitializeInjectionNvtx2 at its own
// first NVTX call, if NVTX_INJECTION64_PATH names us then.
#pragma once

// Sets that variable unless the user has, so that CUDA_INJECTION64_PATH alone is enough.
void nvtx_invite(void);
