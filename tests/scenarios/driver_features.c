// Uses of the driver and of CUPTI that NVIDIA documents and that few jobs make.
// usage: driver_features FEATURE
#include <cupti.h>
#include <dlfcn.h>
#include <unistd.h>

#include "check.h"
#include "schema/basics.h"

#define STEPS 50
#define CUPTI(function) ((typeof(function) *)dlsym(RTLD_DEFAULT, #function))

static const char PTX[] = ".version 7.0\n.target sm_50\n.address_size 64\n"
                          ".visible .entry fill(.param .u64 out) { ret; }\n"
                          ".visible .entry other(.param .u64 out) { ret; }";

static CUcontext context;
static CUfunction kernel;

static void launch(CUdeviceptr block, CUstream stream) {
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&block}, NULL));
}

static void leak(void) {
    for (int step = 0; step < STEPS; step++) {
        CUdeviceptr block;
        CHECK(cuMemAlloc(&block, 4 * KIB)); // mark: block
        launch(block, NULL);
    }
}

static void waits(void) {
    leak();
    usleep(1200000);
}

static void loads_functions(void) {
    CUmodule module;
    CUfunction functions[2];
    CHECK(cuModuleLoadData(&module, PTX) || cuModuleEnumerateFunctions(functions, 2, module));
    CHECK(cuFuncLoad(functions[0]) || cuFuncLoad(functions[1]));
    CUlibrary library;
    CUkernel handle;
    CHECK(cuLibraryLoadData(&library, PTX, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&handle, library, "other") || cuKernelGetFunction(functions, handle));
    leak();
}

// More modules than there is time to read a slow NVML for, and then a block that cannot be had.
static void loads_modules_and_fails(void) {
    for (int i = 0; i < 200; i++)
        CHECK(cuModuleLoadData(&(CUmodule){0}, PTX));
    CHECK(cuMemAlloc(&(CUdeviceptr){0}, 1ULL << 45) != CUDA_ERROR_OUT_OF_MEMORY);
}

static void finalizes_cupti(void) {
    leak();
    CHECK(CUPTI(cuptiFinalize)());
    usleep(500000);
    leak();
}

static uint64_t count_ticks(void) {
    static uint64_t ticks = 1ULL << 60;
    return ticks += 3000;
}

static void changes_cuptis_clock(void) {
    leak();
    CHECK(CUPTI(cuptiActivityRegisterTimestampCallback)(count_ticks));
    leak();
    CHECK(cuMemAllocAsync(&(CUdeviceptr){0}, MIB, NULL));
}

static CUdeviceptr from_pool(CUmemLocationType type, int id, size_t bytes) {
    CUmemoryPool pool;
    CUdeviceptr block;
    CHECK(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                   .location = {.type = type, .id = id}}));
    CHECK(cuMemAllocFromPoolAsync(&block, bytes, pool, NULL));
    return block;
}

// Device 0 stays current, and gets nothing.
static void uses_pools_elsewhere(void) {
    CUcontext second;
    CUstream stream;
    CUmemoryPool pool;
    CHECK(cuDevicePrimaryCtxRetain(&second, 1) || cuCtxSetCurrent(second));
    CHECK(cuStreamCreate(&stream, 0) || cuCtxSetCurrent(context));
    CHECK(cuMemAllocAsync(&(CUdeviceptr){0}, MIB, stream));
    CHECK(cuDeviceGetDefaultMemPool(&pool, 1));
    CHECK(cuMemAllocFromPoolAsync(&(CUdeviceptr){0}, 2 * MIB, pool, NULL));
    from_pool(CU_MEM_LOCATION_TYPE_DEVICE, 1, 4 * MIB);
    for (int i = 0; i < 2; i++)
        CHECK(cuMemFreeAsync(from_pool(CU_MEM_LOCATION_TYPE_HOST_NUMA, 0, 8 * MIB), NULL));
    launch(0, NULL);
}

static void run_graph(CUgraph graph) {
    CUgraphExec executable;
    CHECK(cuGraphInstantiate(&executable, graph, 0) || cuGraphLaunch(executable, NULL));
    CHECK(cuGraphExecDestroy(executable) || cuGraphDestroy(graph));
}

// Each pair of nodes takes more than the last, so that one missed free would show in the peak.
static void adds_memory_nodes(void) {
    CUgraph graph;
    CUgraphNode node;
    CHECK(cuGraphCreate(&graph, 0));
    for (size_t bytes = MIB; bytes <= 10 * MIB; bytes += MIB) {
        CUgraphNodeParams takes = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .alloc.bytesize = bytes};
        CHECK(cuGraphAddNode(&node, graph, NULL, NULL, 0, &takes));
        CUgraphNodeParams frees = {.type = CU_GRAPH_NODE_TYPE_MEM_FREE,
                                   .free.dptr = takes.alloc.dptr};
        CHECK(cuGraphAddNode(&node, graph, &node, NULL, 1, &frees));
    }
    run_graph(graph);
}

// The leaked blocks are used only by a clone of the graph that was captured, inside another.
static void clones_graphs(void) {
    CUstream stream;
    CHECK(cuStreamCreate(&stream, 0));
    for (int step = 0; step < STEPS; step++) {
        CUdeviceptr block;
        CUgraph captured;
        CUgraph clone;
        CUgraph parent;
        CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
        CHECK(cuMemAlloc(&block, 4 * KIB));
        launch(block, stream);
        CHECK(cuStreamEndCapture(stream, &captured) || cuGraphClone(&clone, captured));
        CHECK(cuGraphCreate(&parent, 0));
        CHECK(cuGraphAddChildGraphNode(&(CUgraphNode){0}, parent, NULL, 0, clone));
        CHECK(cuGraphDestroy(captured) || cuGraphDestroy(clone));
        run_graph(parent);
    }
}

static void captures_in_rare_ways(void) {
    CUstream stream;
    CUgraph graph;
    CHECK(cuStreamCreate(&stream, 0) || cuStreamBeginCaptureToCig(stream, NULL));
    launch(0, stream);
    CHECK(cuStreamEndCaptureToCig(stream) ||
          cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    launch(0, stream);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuStreamBeginRecaptureToGraph(stream, CU_STREAM_CAPTURE_MODE_RELAXED, graph, NULL, NULL));
    launch(0, stream);
    CHECK(cuStreamEndCapture(stream, &graph));
    run_graph(graph);
}

static void leaks_green_streams(void) {
    for (int step = 0; step < STEPS; step++) {
        CUstream stream;
        CUgreenCtx green = (CUgreenCtx)context;
        CHECK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0)); // mark: green
        launch(0, stream);
    }
}

static void launches_with_no_context(void) {
    CHECK(cuCtxSetCurrent(NULL));
    cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&(CUdeviceptr){0}}, NULL);
    CHECK(cuCtxSetCurrent(context));
    leak();
}

int main(int argc, char **argv) {
#define FEATURE(name) \
    { #name, name }
    static const struct {
        const char *name;
        void (*run)(void);
    } FEATURES[] = {FEATURE(leak),
                    FEATURE(waits),
                    FEATURE(loads_functions),
                    FEATURE(loads_modules_and_fails),
                    FEATURE(finalizes_cupti),
                    FEATURE(changes_cuptis_clock),
                    FEATURE(uses_pools_elsewhere),
                    FEATURE(adds_memory_nodes),
                    FEATURE(clones_graphs),
                    FEATURE(captures_in_rare_ways),
                    FEATURE(leaks_green_streams),
                    FEATURE(launches_with_no_context)};
    CUmodule module;
    CHECK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, PTX) || cuModuleGetFunction(&kernel, module, "fill"));
    for (size_t i = 0; i < COUNT_OF(FEATURES) && argc > 1; i++) {
        if (strcmp(argv[1], FEATURES[i].name) == 0) {
            FEATURES[i].run();
            return 0;
        }
    }
    return 2;
}
