// Takes memory in every way that CUDA offers, and prints what a tracer should make of it.
#include <cuda.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

constexpr size_t MIB = 1 << 20;

__global__ void touch(char *bytes) {
    bytes[0] = 1;
}

// The child is forked before CUDA starts, and is not traced. It keeps its block until we exit.
static cudaIpcMemHandle_t borrow_from_child() {
    int to_parent[2];
    int to_child[2];
    CHECK(pipe(to_parent) || pipe(to_child));
    cudaIpcMemHandle_t handle;
    if (fork() == 0) {
        unsetenv("CUDA_INJECTION64_PATH");
        close(to_child[1]);
        void *block;
        CHECK(cudaMalloc(&block, 64 * MIB));
        CHECK(cudaIpcGetMemHandle(&handle, block));
        CHECK(write(to_parent[1], &handle, sizeof handle) != sizeof handle);
        _exit((int)read(to_child[0], &handle, 1));
    }
    close(to_parent[1]);
    CHECK(read(to_parent[0], &handle, sizeof handle) != sizeof handle);
    return handle;
}

// Mapped twice and released at once, so that only its mappings keep it alive.
static CUdeviceptr map_twice(size_t bytes) {
    CUmemAllocationProp properties = {};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    CHECK(cuMemCreate(&handle, bytes, &properties, 0));
    CHECK(cuMemAddressReserve(&address, 2 * bytes, 0, 0, 0));
    CHECK(cuMemMap(address, bytes, 0, handle, 0));
    CHECK(cuMemMap(address + bytes, bytes, 0, handle, 0));
    CHECK(cuMemSetAccess(address, 2 * bytes, &access, 1));
    CHECK(cuMemRelease(handle));
    CHECK(cuMemRetainAllocationHandle(&handle, (void *)address));
    CHECK(cuMemRelease(handle));
    return address;
}

int main() {
    cudaIpcMemHandle_t handle = borrow_from_child();
    char *plain, *pitched, *managed, *ordered, *pinned, *borrowed;
    size_t pitch, free_before, free_after, total;
    cudaArray_t array;
    cudaChannelFormatDesc floats = cudaCreateChannelDesc<float>();

    CHECK(cudaMemGetInfo(&free_before, &total));
    CHECK(cudaMalloc(&plain, 256 * MIB));
    CHECK(cudaMemGetInfo(&free_after, &total));
    CHECK(cudaMalloc(&pitched, 2 * total) != cudaErrorMemoryAllocation);
    cudaGetLastError();
    CHECK(cudaMallocPitch(&pitched, &pitch, 1000, 1024));
    CHECK(cudaMallocManaged(&managed, 4 * MIB));
    CHECK(cudaMallocArray(&array, &floats, 1024, 512));
    CHECK(cudaMallocAsync(&ordered, 8 * MIB, nullptr));
    CHECK(cudaMallocHost(&pinned, 16 * MIB));
    CHECK(cudaIpcOpenMemHandle((void **)&borrowed, handle, cudaIpcMemLazyEnablePeerAccess));
    CUdeviceptr mapped = map_twice(32 * MIB);
    size_t peak = (256 + 4 + 2 + 8 + 32) * MIB + pitch * 1024;

    CHECK(cudaMemset(plain, 0, MIB));
    CHECK(cudaMemcpy(pinned, plain, MIB, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpy2D(pitched, pitch, pinned, 1000, 1000, 1024, cudaMemcpyHostToDevice));
    CHECK(cudaFree(pitched));
    CHECK(cudaFree(managed));
    CHECK(cudaFreeArray(array));
    CHECK(cudaFreeAsync(ordered, nullptr));
    CHECK(cudaFreeHost(pinned));
    CHECK(cudaIpcCloseMemHandle(borrowed));
    CHECK(cuMemUnmap(mapped, 32 * MIB));
    CHECK(cudaDeviceSynchronize());
    for (int step = 0; step < 20; step++)
        touch<<<1, 1>>>((char *)mapped + 32 * MIB);
    CHECK(cudaDeviceSynchronize());

    // Long enough for a few samples of NVML.
    sleep(1);
    size_t free_at_end;
    CHECK(cudaMemGetInfo(&free_at_end, &total));
    printf("{\n\"peak_allocated\": %zu,\n\"final_allocated\": %zu,\n\"peak_pinned\": %zu,\n"
           "\"plain_cost\": %zu,\n\"device_used\": %zu\n}\n",
           peak, (256 + 32) * MIB, 16 * MIB, free_before - free_after, total - free_at_end);
}
