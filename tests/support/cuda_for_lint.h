// What nvcc provides by itself, so that clang-tidy can read a .cu file.
#pragma once

#include <stdlib.h>

#define __global__ __attribute__((global))
#include <cuda_runtime.h>

extern __attribute__((device)) const uint3 threadIdx;
extern "C" int cudaConfigureCall(dim3 grid, dim3 block, size_t = 0, cudaStream_t = nullptr);
extern "C" int __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t = 0, void * = nullptr);
