// A device with MindSpore's pool rules: best fit over blocks of 1 GiB, doubled until the request
// fits and capped by the free memory. A graph takes its memory when it is loaded, and keeps it.
// As a library it is the device side of mindspore_cases.py.
// usage: best_fit leaks|fixed [annotated]
#include <nvtx3/nvToolsExtMem.h>
#include <string.h>

#include <algorithm>
#include <map>

#include "check.h"

constexpr size_t MIB = 1 << 20;
constexpr size_t UNIT_BYTES = 1024 * MIB;
constexpr size_t ALIGNMENT = 512;

static std::multimap<size_t, char *> idle;
static bool is_annotated;

static void take_block(size_t needed) {
    size_t bytes = UNIT_BYTES;
    while (bytes < needed)
        bytes *= 2;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    CHECK(cudaMemGetInfo(&free_bytes, &total_bytes));
    bytes = std::min(bytes, free_bytes / (2 * MIB) * (2 * MIB));
    if (bytes < needed) {
        fprintf(stderr, "Memory not enough: %zu bytes are free, and %zu needed\n", bytes, needed);
        exit(1);
    }
    char *block = nullptr;
    CHECK(cudaMalloc(&block, bytes)); // mark: block
    idle.emplace(bytes, block);
    if (!is_annotated)
        return;
    nvtxMemVirtualRangeDesc_t range = {bytes, block};
    nvtxMemHeapDesc_t heap = {NVTX_EXT_COMPATID_MEM, sizeof heap};
    heap.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR;
    heap.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    heap.typeSpecificDescSize = sizeof range;
    heap.typeSpecificDesc = &range;
    nvtxMemHeapRegister(nullptr, &heap);
}

static char *allocate(size_t bytes) {
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (idle.lower_bound(bytes) == idle.end())
        take_block(bytes);
    auto [size, address] = *idle.lower_bound(bytes);
    idle.erase(idle.lower_bound(bytes));
    if (size > bytes)
        idle.emplace(size - bytes, address + bytes);
    nvtxMemVirtualRangeDesc_t range = {bytes, address};
    nvtxMemRegionsRegisterBatch_t batch = {NVTX_EXT_COMPATID_MEM, sizeof batch};
    batch.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    batch.regionCount = 1;
    batch.regionDescElementSize = sizeof range;
    batch.regionDescElements = &range;
    if (is_annotated)
        nvtxMemRegionsRegister(nullptr, &batch); // mark: region
    return address;
}

static void release(char *address, size_t bytes) {
    nvtxMemRegionRef_t region = {address};
    nvtxMemRegionsUnregisterBatch_t batch = {
        NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_REGION_REF_TYPE_POINTER, 1,
        sizeof region,         &region};
    if (is_annotated)
        nvtxMemRegionsUnregister(nullptr, &batch);
    idle.emplace(bytes, address);
}

__global__ void layer(char *activations, const char *weights) {
    activations[threadIdx.x] = weights[threadIdx.x];
}

__global__ void update(char *weights, const char *activations) {
    weights[threadIdx.x] = activations[threadIdx.x];
}

extern "C" char *load_graph(size_t bytes) {
    return allocate(bytes); // mark: graph
}

extern "C" void run_graph(char *weights) {
    char *activations = allocate(4 * MIB);
    layer<<<1, 32>>>(activations, weights);
    update<<<1, 32>>>(weights, activations);
    release(activations, 4 * MIB);
}

int main(int argc, char **argv) {
    bool leaks = argc > 1 && strcmp(argv[1], "leaks") == 0;
    is_annotated = argc > 2;
    char *weights = nullptr;
    for (int step = 0; step < 1100; step++) {
        if (leaks || !weights)
            weights = load_graph(4 * MIB);
        run_graph(weights);
    }
    CHECK(cudaDeviceSynchronize());
}
