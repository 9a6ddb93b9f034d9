// Small CUDA programs, each with one habit that a tracer must cope with.
// usage: workload HABIT [STEPS]
#include <chrono>
#include <memory>
#include <mutex>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <stdexcept>
#include <string.h>
#include <thread>
#include <unistd.h>
#include <vector>

#include "check.h"

constexpr size_t KIB = 1024;

struct Table {
    char padding[6000];
    float *entry;
};

__global__ void fill(float *values) {
    values[0] = 1;
}

__global__ void lookup(char tag, const Table table) {
    table.entry[0] = tag;
}

static float *allocate(size_t bytes) {
    float *block;
    CHECK(cudaMalloc(&block, bytes)); // mark: allocate
    return block;
}

static void leak(long steps) {
    for (long step = 0; step < steps; step++)
        fill<<<1, 1>>>(allocate(64 * KIB));
    CHECK(cudaDeviceSynchronize());
}

// The only pointer is an interior one, at the end of an argument of over 4 KiB.
static void large_argument(long steps) {
    for (long step = 0; step < steps; step++)
        lookup<<<1, 1>>>('x', Table{{}, allocate(64 * KIB) + 100});
}

struct Plan {
    float *grid;
    float *order;
};

// flatironinstitute/cufinufft 74: a plan's destroy function misses one of its buffers.
static void transform(long steps, bool is_leaky) {
    for (long step = 0; step < steps; step++) {
        Plan plan = {allocate(4096 * KIB), nullptr};
        CHECK(cudaMalloc(&plan.order, 40 * KIB)); // mark: missed
        fill<<<1, 1>>>(plan.order);
        CHECK(cudaFree(plan.grid));
        if (!is_leaky)
            CHECK(cudaFree(plan.order));
    }
}

static void plans(long steps) {
    transform(steps, false);
}

static void leaky_plans(long steps) {
    transform(steps, true);
}

// Long enough for NVML to be sampled a dozen times.
static void slow_steps(long steps) {
    float *values = allocate(KIB);
    for (long step = 0; step < steps; step++) {
        nvtxMarkA("step");
        for (int i = 0; i < 10; i++)
            fill<<<1, 1>>>(values);
        usleep(40000);
    }
}

static void streams(long steps) {
    float *values = allocate(KIB);
    for (long step = 0; step < steps; step++) {
        cudaStream_t stream;
        CHECK(cudaStreamCreate(&stream)); // mark: stream
        fill<<<1, 1, 0, stream>>>(values);
    }
}

static void ranges(long steps) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("scenario");
    nvtxEventAttributes_t attributes = {};
    attributes.version = NVTX_VERSION;
    attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    attributes.message.registered = nvtxDomainRegisterStringA(domain, "iteration");
    CHECK(cudaFree(nullptr));
    for (long step = 0; step < steps; step++) {
        nvtxDomainRangePushEx(domain, &attributes);
        nvtxRangeId_t range = nvtxRangeStartW(L"work");
        leak(3);
        nvtxRangeEnd(range);
        nvtxDomainRangePop(domain);
    }
}

// Threads free each other's blocks, so that addresses are reused across them at once.
static void threads(long steps) {
    std::mutex lock;
    float *shared = nullptr;
    std::vector<std::thread> workers(8);
    for (std::thread &worker : workers) {
        worker = std::thread([&] {
            for (long step = 0; step < steps; step++) {
                float *block = allocate(4 * KIB);
                fill<<<1, 1>>>(block);
                lock.lock();
                std::swap(block, shared);
                lock.unlock();
                CHECK(cudaFree(block));
            }
        });
    }
    for (std::thread &worker : workers)
        worker.join();
    fill<<<1, 1>>>(shared);
}

static void release(float *values) {
    CHECK(cudaFree(values));
}

// Each free comes while an exception is unwinding the stack.
static void throws(long steps) {
    for (long step = 0; step < steps; step++) {
        try {
            std::unique_ptr<float, decltype(&release)> scratch(allocate(64 * KIB), release);
            fill<<<1, 1>>>(scratch.get());
            throw std::runtime_error("a bad batch");
        } catch (const std::runtime_error &) {
            fill<<<1, 1>>>(allocate(4 * KIB));
        }
    }
}

static void reset(long steps) {
    leak(steps);
    CHECK(cudaDeviceReset());
    fill<<<1, 1>>>(allocate(KIB));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaDeviceReset());
}

static void fail(long steps) {
    leak(steps);
    float *block;
    CHECK(cudaMalloc(&block, KIB << 40) != cudaErrorMemoryAllocation);
}

static void fail_and_die(long steps) {
    fail(steps);
    raise(SIGKILL);
}

static void wait_for_signal(long steps) {
    leak(steps);
    sleep(2);
    puts("ready");
    fflush(stdout);
    pause();
}

constexpr int KERNELS_PER_STEP = 20;

template <typename Step> static void time_steps(long steps, Step step) {
    step();
    CHECK(cudaDeviceSynchronize());
    auto start = std::chrono::steady_clock::now();
    for (long i = 0; i < steps; i++)
        step();
    CHECK(cudaDeviceSynchronize());
    std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    printf("ns_per_kernel %.0f\n", time.count() / (double)(steps * KERNELS_PER_STEP));
}

static void launch_step(float *values, cudaStream_t stream) {
    for (int i = 0; i < KERNELS_PER_STEP; i++)
        fill<<<1, 1, 0, stream>>>(values);
}

static void launches(long steps) {
    float *values = allocate(KIB);
    time_steps(steps, [&] { launch_step(values, nullptr); });
}

// The capture lasts long enough for the tracer's own threads to do their rounds meanwhile.
static void graphs(long steps) {
    float *values = allocate(KIB);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch_step(values, stream);
    usleep(600000);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    time_steps(steps, [&] { CHECK(cudaGraphLaunch(executable, stream)); });
}

int main(int argc, char **argv) {
#define HABIT(name) \
    { #name, name }
    const struct {
        const char *name;
        void (*run)(long steps);
    } habits[] = {HABIT(leak),        HABIT(large_argument),  HABIT(streams),
                  HABIT(ranges),      HABIT(threads),         HABIT(reset),
                  HABIT(fail),        HABIT(fail_and_die),    HABIT(launches),
                  HABIT(graphs),      HABIT(wait_for_signal), HABIT(plans),
                  HABIT(leaky_plans), HABIT(slow_steps),      HABIT(throws)};
    for (const auto &habit : habits) {
        if (argc > 1 && strcmp(argv[1], habit.name) == 0) {
            habit.run(argc > 2 ? strtol(argv[2], nullptr, 10) : 100);
            puts("done");
            return 0;
        }
    }
    fputs("usage: workload HABIT [STEPS]\n", stderr);
    return 2;
}
