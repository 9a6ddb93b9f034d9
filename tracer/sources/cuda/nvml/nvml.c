#include "tracer/sources/cuda/nvml/nvml.h"

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <dlfcn.h>
#include <nvml.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/sysinfo.h>

#include "schema/basics.h"
#include "schema/error.h"
#include "schema/tables.h"
#include "tracer/core/recorder.h"

// All are in the drivers of CUDA 11.8. The list of processes has a _v3 too, but drivers 535.43 to
// 535.86 give that one a larger struct, and 535.98 lacks it.
#define NVML_FUNCTIONS(X) \
    X(nvmlInit_v2) \
    X(nvmlErrorString) \
    X(nvmlDeviceGetHandleByUUID) \
    X(nvmlDeviceGetMemoryInfo_v2) \
    X(nvmlDeviceGetComputeRunningProcesses_v2)

static struct {
#define X(name) typeof(name) *name;
    NVML_FUNCTIONS(X)
#undef X
} nvml;

static _Atomic(nvmlDevice_t) handles[TRACE_MAX_DEVICES];
static bool is_numa_node[TRACE_MAX_DEVICES];
// Older drivers lack it.
static nvmlReturn_t (*get_numa_node)(nvmlDevice_t device, unsigned *node);

static bool start(struct error *error) {
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return fail(error, "%s", dlerror());
#define X(name) \
    if (!(nvml.name = dlsym(library, #name))) \
        return fail(error, "it has no " #name);
    NVML_FUNCTIONS(X)
#undef X
    get_numa_node = dlsym(library, "nvmlDeviceGetNumaNodeId");
    nvmlReturn_t result = nvml.nvmlInit_v2();
    return result == NVML_SUCCESS || fail(error, "%s", nvml.nvmlErrorString(result));
}

static bool find_device(uint32_t device, const char *uuid, struct error *error) {
    static const char *const PREFIXES[] = {"GPU", "MIG"};
    nvmlReturn_t result = NVML_ERROR_NOT_FOUND;
    for (size_t i = 0; i < 2 && result != NVML_SUCCESS; i++) {
        char name[64];
        snprintf(name, sizeof name, "%s-%s", PREFIXES[i], uuid);
        nvmlDevice_t handle;
        if ((result = nvml.nvmlDeviceGetHandleByUUID(name, &handle)) != NVML_SUCCESS)
            continue;
        is_numa_node[device] =
            get_numa_node && get_numa_node(handle, &(unsigned){0}) == NVML_SUCCESS;
        handles[device] = handle;
    }
    return result == NVML_SUCCESS ||
           fail(error, "device %u: %s", device, nvml.nvmlErrorString(result));
}

static void give_up(const char *cause) {
    static _Atomic bool has_warned;
    if (!atomic_exchange(&has_warned, true))
        record_trouble("NVML is not available (%s), so memory outside this job's allocations is "
                       "not recorded",
                       cause);
}

void nvml_watch(uint32_t device, const char *uuid) {
    static bool is_started;
    struct error error;
    is_started = is_started || start(&error);
    if (!is_started || !find_device(device, uuid, &error))
        give_up(error.message);
}

static void read_processes(nvmlDevice_t handle, struct nvml_reading *reading) {
    nvmlProcessInfo_v2_t processes[NVML_MAX_PROCESSES];
    unsigned count = NVML_MAX_PROCESSES;
    reading->process_count =
        nvml.nvmlDeviceGetComputeRunningProcesses_v2(handle, &count, processes) ? 0 : count;
    // NVML's "not available" is all ones, as BYTES_UNKNOWN is.
    for (unsigned i = 0; i < reading->process_count; i++)
        reading->processes[i] = (struct nvml_process){processes[i].pid, processes[i].usedGpuMemory};
}

// UINT64_MAX if NVML has no figure for one of them.
static uint64_t bytes_of_processes(const struct nvml_reading *reading) {
    uint64_t sum = 0;
    for (uint32_t i = 0; i < reading->process_count; i++)
        if (__builtin_add_overflow(sum, reading->processes[i].bytes, &sum))
            return UINT64_MAX;
    return sum;
}

// An integrated GPU, such as the GB10, has only the host's memory, and NVML gives no total for it.
static bool take_from_host(struct nvml_reading *reading) {
    struct sysinfo host;
    uint64_t used = bytes_of_processes(reading);
    if (used == UINT64_MAX || sysinfo(&host) != 0)
        return false;
    uint64_t total = (uint64_t)host.totalram * host.mem_unit;
    reading->used_bytes = used;
    reading->free_bytes = MIN((uint64_t)host.freeram * host.mem_unit, total - MIN(used, total));
    reading->driver_bytes = total - MIN(used + reading->free_bytes, total);
    return true;
}

bool nvml_read(uint32_t device, struct nvml_reading *reading) {
    nvmlDevice_t handle = handles[device];
    if (!handle)
        return false;
    // The first version would count the driver's own memory as used.
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    nvmlReturn_t result = nvml.nvmlDeviceGetMemoryInfo_v2(handle, &memory);
    read_processes(handle, reading);
    if (result == NVML_ERROR_NOT_SUPPORTED && take_from_host(reading))
        return true;
    if (result != NVML_SUCCESS) {
        give_up(nvml.nvmlErrorString(result));
        return false;
    }
    // Where the GPU is a NUMA node, as in a GH200, "used" has the system's own pages too.
    uint64_t used =
        is_numa_node[device] ? MIN(bytes_of_processes(reading), memory.used) : memory.used;
    reading->used_bytes = used;
    reading->driver_bytes = memory.reserved + memory.used - used;
    reading->free_bytes = memory.free;
    return true;
}
