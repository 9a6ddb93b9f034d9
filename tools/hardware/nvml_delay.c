// Measures how soon NVML shows an allocation, and how long its calls take.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <cuda.h>
#include <nvml.h>

#include "schema/clock.h"
#include "tests/scenarios/check.h"
#include "tracer/sources/cuda/nvml/devices.h"

#define BLOCK_BYTES (256 * MIB)
#define CALLS 50
#define PATIENCE_NS (2 * NS_PER_SECOND)

static uint64_t used_bytes(nvmlDevice_t device) {
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    CHECK(nvmlDeviceGetMemoryInfo_v2(device, &memory));
    return memory.used;
}

static void list_processes(nvmlDevice_t device) {
    nvmlProcessInfo_v2_t processes[256];
    nvmlDeviceGetComputeRunningProcesses_v2(device, &(unsigned){COUNT_OF(processes)}, processes);
}

int main(void) {
    CUcontext context;
    char uuid[4 + DEVICE_UUID_BYTES] = "GPU-";
    nvmlDevice_t device;
    CHECK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    uint64_t start = clock_now();
    CHECK(nvmlInit_v2());
    printf("start_us %lu\n", (clock_now() - start) / 1000);
    CHECK(!devices_describe(0, uuid + 4));
    CHECK(nvmlDeviceGetHandleByUUID(uuid, &device));

    start = clock_now();
    for (int i = 0; i < CALLS; i++) {
        used_bytes(device);
        list_processes(device);
    }
    printf("sample_us %lu\n", (clock_now() - start) / CALLS / 1000);

    uint64_t before = used_bytes(device);
    CHECK(cuMemAlloc(&(CUdeviceptr){0}, BLOCK_BYTES));
    start = clock_now();
    while (used_bytes(device) < before + BLOCK_BYTES && clock_now() - start < PATIENCE_NS) {
    }
    printf("delay_us %lu\n", (clock_now() - start) / 1000);
}
