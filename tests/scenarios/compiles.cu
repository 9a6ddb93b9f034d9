// Compiles at the CUDA level: graphs, the driver's JIT, NVRTC and modules.
// usage: compiles SCENARIO
#include <cuda.h>
#include <dlfcn.h>
#ifdef WITH_NVRTC
#include <nvrtc.h>
#endif
#include <string.h>
#include <unistd.h>

#include <string>

#include "check.h"

constexpr int STEPS = 60;
constexpr size_t MIB = 1 << 20;

static cudaStream_t stream;
static float *values;

__global__ void scale(float *data) {
    data[threadIdx.x] *= 2;
}

__global__ void finish_step(float *data) {
    data[0] = 0;
}

template <typename Work> static cudaGraph_t capture(Work work) {
    cudaGraph_t graph = nullptr;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static cudaGraph_t capture_scaling(float *data, int kernels = 128) {
    return capture([&] {
        for (int i = 0; i < kernels; i++)
            scale<<<1, 32, 0, stream>>>(data);
    });
}

static cudaGraphExec_t instantiate(cudaGraph_t graph) {
    cudaGraphExec_t executable = nullptr;
    CHECK(cudaGraphInstantiate(&executable, graph)); // mark: instantiate
    CHECK(cudaGraphDestroy(graph));
    return executable;
}

// The pause lets NVML be sampled in each step.
static void run(cudaGraphExec_t executable) {
    CHECK(cudaGraphLaunch(executable, stream));
    finish_step<<<1, 1, 0, stream>>>(values);
    CHECK(cudaStreamSynchronize(stream));
    usleep(3000);
}

static void graphs_kept(int) {
    run(instantiate(capture_scaling(values)));
}

static void graphs_destroyed(int) {
    cudaGraphExec_t executable = instantiate(capture_scaling(values));
    run(executable);
    CHECK(cudaGraphExecDestroy(executable));
}

static void graphs_destroyed_beside_a_leak(int step) {
    void *lost = nullptr;
    CHECK(cudaMalloc(&lost, MIB)); // mark: leak
    graphs_destroyed(step);
}

static void graphs_for_each_size(int step) {
    static cudaGraphExec_t by_size[8];
    cudaGraphExec_t &executable = by_size[step % 8];
    if (!executable)
        executable = instantiate(capture_scaling(values, 1 + step));
    run(executable);
}

static void graph_updated(int) {
    static cudaGraphExec_t executable = instantiate(capture_scaling(values));
    cudaGraph_t graph = capture_scaling(values);
    cudaGraphExecUpdateResultInfo info;
    CHECK(cudaGraphExecUpdate(executable, graph, &info));
    CHECK(cudaGraphDestroy(graph));
    run(executable);
}

// Each step adds a block, and a graph that uses it some steps later.
static void graphs_use_old_blocks(int step) {
    static cudaGraphExec_t all[STEPS];
    float *block = nullptr;
    CHECK(cudaMalloc(&block, MIB)); // mark: used_by_graph
    all[step] = instantiate(capture_scaling(block, 1));
    run(all[step < 5 ? step : step - 5]);
}

// 8 MiB are the graph's own while it runs; 1 MiB outlives each launch, and is freed outside it.
static void graph_owns_memory(int) {
    static float *result;
    static cudaGraphExec_t executable = instantiate(capture([] {
        float *scratch = nullptr;
        CHECK(cudaMallocAsync(&scratch, 8 * MIB, stream));
        CHECK(cudaMallocAsync(&result, MIB, stream));
        scale<<<1, 32, 0, stream>>>(scratch);
        CHECK(cudaFreeAsync(scratch, stream));
    }));
    run(executable);
    CHECK(cudaFreeAsync(result, stream));
}

static void launch_from(CUmodule module) {
    CUfunction function = nullptr;
    void *arguments[] = {static_cast<void *>(&values)};
    CHECK(cuModuleGetFunction(&function, module, "fill"));
    CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
    usleep(3000);
}

static std::string ptx_for(int value) {
    return ".version 7.0\n.target sm_75\n.address_size 64\n"
           ".visible .entry fill(.param .u64 data) {\n.reg .b64 %a;\nld.param.u64 %a, [data];\n"
           "st.u32 [%a], " +
           std::to_string(value) + ";\nret;\n}\n";
}

static void jit_each_step(int step) {
    CUmodule module = nullptr;
    CHECK(cuModuleLoadData(&module, ptx_for(step).c_str())); // mark: jit
    launch_from(module);
}

// Apart, so that the rest runs on a machine that has no NVRTC.
#ifdef WITH_NVRTC
// NVRTC opens this by name, and this program's RUNPATH does not serve it there.
static void load_builtins() {
    int major = 0;
    int minor = 0;
    CHECK(nvrtcVersion(&major, &minor));
    std::string version = std::to_string(major) + "." + std::to_string(minor);
    dlopen(("libnvrtc-builtins.so." + version).c_str(), RTLD_LAZY);
}

static void nvrtc_each_step(int step) {
    load_builtins();
    std::string source =
        "extern \"C\" __global__ void fill(float *data) { *data = " + std::to_string(step) + "; }";
    nvrtcProgram program = nullptr;
    CHECK(nvrtcCreateProgram(&program, source.c_str(), "fill.cu", 0, nullptr, nullptr));
    CHECK(nvrtcCompileProgram(program, 0, nullptr)); // mark: nvrtc
    size_t size = 0;
    CHECK(nvrtcGetPTXSize(program, &size));
    std::string ptx(size, '\0');
    CHECK(nvrtcGetPTX(program, ptx.data()));
    CHECK(nvrtcDestroyProgram(&program));
    CUmodule module = nullptr;
    CHECK(cuModuleLoadData(&module, ptx.c_str()));
    launch_from(module);
}
#endif

static void module_reloaded(int) {
    static void *cubin;
    if (!cubin) {
        CUlinkState linker = nullptr;
        std::string ptx = ptx_for(0);
        size_t size = 0;
        CHECK(cuLinkCreate(0, nullptr, nullptr, &linker));
        CHECK(cuLinkAddData(linker, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "fill", 0,
                            nullptr, nullptr));
        CHECK(cuLinkComplete(linker, &cubin, &size));
    }
    CUmodule module = nullptr;
    CHECK(cuModuleLoadData(&module, cubin)); // mark: reload
    launch_from(module);
    CHECK(cuModuleUnload(module));
}

#define SCENARIO(name) \
    { #name, name }

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*step)(int);
    } SCENARIOS[] = {
        SCENARIO(graphs_kept),
        SCENARIO(graphs_destroyed),
        SCENARIO(graphs_destroyed_beside_a_leak),
        SCENARIO(graphs_for_each_size),
        SCENARIO(graph_updated),
        SCENARIO(graphs_use_old_blocks),
        SCENARIO(graph_owns_memory),
        SCENARIO(jit_each_step),
#ifdef WITH_NVRTC
        SCENARIO(nvrtc_each_step),
#endif
        SCENARIO(module_reloaded),
    };
    CHECK(cudaMalloc(&values, MIB));
    CHECK(cudaStreamCreate(&stream));
    for (const auto &scenario : SCENARIOS) {
        if (argc < 2 || strcmp(argv[1], scenario.name) != 0)
            continue;
        for (int step = 0; step < STEPS; step++)
            scenario.step(step);
        return 0;
    }
    return 2;
}
