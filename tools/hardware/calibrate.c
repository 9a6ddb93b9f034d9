// Measures a card's properties, and what the driver takes of it unseen, as lines of a calibration.
// It needs only the driver.
#include <cuda.h>
#include <nvml.h>

#include "schema/basics.h"
#include "tests/scenarios/check.h"
#include "tracer/sources/cuda/nvml/devices.h"

// The driver takes memory 2 MiB at a time, so a small thing is measured over many.
#define STREAMS 256
#define MODULES 256
#define GRAPHS 64
#define NODES 128

static const char PTX[] = ".version 7.0\n.target sm_50\n.address_size 64\n"
                          ".visible .entry fill(.param .u64 out) { ret; }";

static nvmlMemory_v2_t read_card(void) {
    char uuid[4 + DEVICE_UUID_BYTES] = "GPU-";
    nvmlDevice_t device;
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    CHECK(!devices_describe(0, uuid + 4) || nvmlDeviceGetHandleByUUID(uuid, &device));
    CHECK(nvmlDeviceGetMemoryInfo_v2(device, &memory));
    return memory;
}

static size_t free_bytes(void) {
    size_t bytes;
    CHECK(cuCtxSynchronize() || cuMemGetInfo(&bytes, &(size_t){0}));
    return bytes;
}

static void print_cost(const char *key, size_t free_before, size_t count) {
    printf("%s %zu\n", key, (free_before - MIN(free_before, free_bytes())) / count);
}

static void print_properties(void) {
    char name[128];
    CHECK(cuDeviceGetName(name, sizeof name, 0));
    printf("name %s\n", name);
    for (int attribute = 1; attribute < CU_DEVICE_ATTRIBUTE_MAX; attribute++) {
        int value;
        // Each simulated device has a place of its own.
        if (attribute != CU_DEVICE_ATTRIBUTE_PCI_BUS_ID &&
            cuDeviceGetAttribute(&value, attribute, 0) == CUDA_SUCCESS)
            printf("attribute %d %d\n", attribute, value);
    }
    size_t granularity;
    if (cuMulticastGetGranularity(&granularity, &(CUmulticastObjectProp){.numDevices = 2},
                                  CU_MULTICAST_GRANULARITY_RECOMMENDED) == CUDA_SUCCESS)
        printf("multicast_bytes %zu\n", granularity);
}

static void measure_graphs(CUfunction kernel, CUstream stream) {
    CUgraph graph;
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    for (int i = 0; i < NODES; i++)
        CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&(CUdeviceptr){0}},
                             NULL));
    CHECK(cuStreamEndCapture(stream, &graph));
    size_t before = free_bytes();
    for (int i = 0; i < GRAPHS; i++) {
        CUgraphExec executable;
        CHECK(cuGraphInstantiate(&executable, graph, 0) || cuGraphLaunch(executable, stream));
    }
    print_cost("graph_node_bytes", before, (size_t)GRAPHS * NODES);
}

int main(void) {
    CHECK(cuInit(0) || nvmlInit_v2());
    print_properties();
    nvmlMemory_v2_t idle = read_card();
    CUcontext context;
    CHECK(cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) || cuCtxSynchronize());
    printf("total_bytes %llu\ndriver_bytes %llu\ncontext_bytes %llu\n", idle.total, idle.reserved,
           read_card().used - idle.used);

    CUstream stream;
    size_t before = free_bytes();
    for (int i = 0; i < STREAMS; i++)
        CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    print_cost("stream_bytes", before, STREAMS);

    CUfunction kernel;
    before = free_bytes();
    for (int i = 0; i < MODULES; i++) {
        CUmodule module;
        CHECK(cuModuleLoadData(&module, PTX) || cuModuleGetFunction(&kernel, module, "fill"));
    }
    print_cost("module_bytes", before, MODULES);
    measure_graphs(kernel, stream);
}
