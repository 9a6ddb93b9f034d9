#include "tracer/sources/nvml.h"

#include <dlfcn.h>
#include <nvml.h>
#include <stdio.h>

#include "schema/error.h"
#include "schema/tables.h"
#include "tracer/recorder.h"

#define MAX_PROCESSES 256

// All are in the drivers of CUDA 11.8.
#define NVML_FUNCTIONS(X) \
    X(nvmlInit_v2) \
    X(nvmlErrorString) \
    X(nvmlDeviceGetHandleByUUID) \
    X(nvmlDeviceGetMemoryInfo_v2) \
    X(nvmlDeviceGetComputeRunningProcesses_v3)

static struct {
#define X(name) typeof(name) *name;
    NVML_FUNCTIONS(X)
#undef X
} nvml;

static nvmlDevice_t handles[TRACE_MAX_DEVICES];

static bool start(struct error *error) {
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return fail(error, "%s", dlerror());
#define X(name) \
    if (!(nvml.name = dlsym(library, #name))) \
        return fail(error, "it has no " #name);
    NVML_FUNCTIONS(X)
#undef X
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
        if ((result = nvml.nvmlDeviceGetHandleByUUID(name, &handle)) == NVML_SUCCESS)
            handles[device] = handle;
    }
    return result == NVML_SUCCESS ||
           fail(error, "device %u: %s", device, nvml.nvmlErrorString(result));
}

static void give_up(const char *cause) {
    static bool has_warned;
    if (!has_warned)
        record_trouble("NVML is not available (%s), so memory outside this job's allocations is "
                       "not recorded",
                       cause);
    has_warned = true;
}

void nvml_watch(uint32_t device, const char *uuid) {
    static bool is_started;
    struct error error;
    is_started = is_started || start(&error);
    if (!is_started || !find_device(device, uuid, &error))
        give_up(error.message);
}

static void sample_processes(uint32_t device) {
    nvmlProcessInfo_t processes[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    if (nvml.nvmlDeviceGetComputeRunningProcesses_v3(handles[device], &count, processes))
        return;
    // NVML's "not available" is all ones, as BYTES_UNKNOWN is.
    for (unsigned i = 0; i < count; i++)
        record_event(&(struct event){.kind = EVENT_PROCESS_SAMPLE,
                                     .device = device,
                                     .pid = processes[i].pid,
                                     .bytes = processes[i].usedGpuMemory});
}

void nvml_sample(void) {
    for (uint32_t device = 0; device < TRACE_MAX_DEVICES; device++) {
        if (!handles[device])
            continue;
        // The first version would count the driver's own memory as used.
        nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
        nvmlReturn_t result = nvml.nvmlDeviceGetMemoryInfo_v2(handles[device], &memory);
        if (result != NVML_SUCCESS) {
            give_up(nvml.nvmlErrorString(result));
            continue;
        }
        record_event(&(struct event){.kind = EVENT_DEVICE_SAMPLE,
                                     .device = device,
                                     .bytes = memory.used,
                                     .reserved_bytes = memory.reserved,
                                     .free_bytes = memory.free});
        sample_processes(device);
    }
}
