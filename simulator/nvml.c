// The simulated libnvidia-ml. It numbers the devices in the opposite order to CUDA.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "schema/basics.h"
#include "simulator/tool_interface.h"

#define HOST_PID_OFFSET 3000000
#define OTHER_PID 4000001
// Made up: a reading of two calls takes half a millisecond.
#define USUAL_CALL_NS 250000
#define SLOW_CALL_US 5000
// Newer than any that a job may ask for.
#define DRIVER_VERSION "999.0.0"

struct nvmlDevice_st {
    char unused;
};

// By slot: the cards, then the MIG instance on each.
static struct nvmlDevice_st handles[2 * SIM_MAX_DEVICES];
static _Atomic int users;

static void take_time(enum quirk quirk, useconds_t microseconds) {
    if (sim_has_quirk(quirk))
        usleep(microseconds);
}

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

// It keeps the processor, as the real call does while it is in the kernel. Under `simulate`, which
// overcommits, no answer may hang on the clock.
static void ask_driver(void) {
    take_time(QUIRK_SLOW_NVML, SLOW_CALL_US);
    bool is_timed = !sim_settings()->overcommits;
    for (uint64_t end = now_ns() + USUAL_CALL_NS; is_timed && now_ns() < end;) {
    }
}

#define WHEN_READY(body) (users > 0 ? (body) : NVML_ERROR_UNINITIALIZED)

static int slot_of(nvmlDevice_t device) {
    return (int)(device - handles) % SIM_MAX_DEVICES;
}

static bool is_instance(nvmlDevice_t device) {
    return device >= handles + SIM_MAX_DEVICES;
}

static uint64_t own_bytes(nvmlDevice_t device) {
    for (int ordinal = 0; ordinal < sim_settings()->devices; ordinal++)
        if (sim_settings()->slots[ordinal] == slot_of(device))
            return sim_process_bytes(ordinal);
    return 0;
}

nvmlReturn_t nvmlInit_v2(void) {
    if (sim_has_quirk(QUIRK_NO_NVML))
        return NVML_ERROR_DRIVER_NOT_LOADED;
    take_time(QUIRK_SLOW_NVML_START, 1500000);
    users++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit(void) {
    return nvmlInit_v2();
}

nvmlReturn_t nvmlInitWithFlags(unsigned flags) {
    return nvmlInit_v2();
}

nvmlReturn_t nvmlShutdown(void) {
    if (users <= 0)
        return NVML_ERROR_UNINITIALIZED;
    users--;
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result) {
    return result == NVML_ERROR_DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Unknown Error";
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version) {
    *version = CUDA_VERSION;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *version) {
    return nvmlSystemGetCudaDriverVersion_v2(version);
}

static nvmlReturn_t give_text(char *out, unsigned size, const char *text) {
    return WHEN_READY((unsigned)snprintf(out, size, "%s", text) < size
                          ? NVML_SUCCESS
                          : NVML_ERROR_INSUFFICIENT_SIZE);
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned size) {
    return give_text(version, size, DRIVER_VERSION);
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
    return WHEN_READY((*count = (unsigned)sim_settings()->installed, NVML_SUCCESS));
}

static nvmlReturn_t get_handle(long slot, nvmlDevice_t *device) {
    if (slot < 0 || slot >= sim_settings()->installed)
        return WHEN_READY(NVML_ERROR_NOT_FOUND);
    return WHEN_READY((*device = &handles[slot], NVML_SUCCESS));
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    return get_handle(sim_settings()->installed - 1 - (long)index, device);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *id, nvmlDevice_t *device) {
    const char *bus = strchr(id, ':');
    return get_handle(bus ? strtol(bus + 1, NULL, 16) - 1 : -1, device);
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index) {
    *index = (unsigned)(sim_settings()->installed - 1 - slot_of(device));
    return WHEN_READY(NVML_SUCCESS);
}

nvmlReturn_t nvmlDeviceGetNumaNodeId(nvmlDevice_t device, unsigned *node) {
    *node = 1;
    return WHEN_READY(sim_has_quirk(QUIRK_NUMA_NODE) ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size) {
    return give_text(name, size, sim_settings()->card.name);
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor) {
    int capability = sim_compute_capability();
    *major = capability / 10;
    *minor = capability % 10;
    return WHEN_READY(NVML_SUCCESS);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
    *rates = (nvmlUtilization_t){0};
    return WHEN_READY(NVML_SUCCESS);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *text, unsigned size) {
    if (size < NVML_DEVICE_UUID_ASCII_LEN)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    // CUDA gives the instance's UUID, and the card has another.
    CUuuid uuid = sim_slot_uuid(slot_of(device));
    uuid.bytes[0] ^= (char)(sim_has_quirk(QUIRK_MIG) && !is_instance(device));
    text += sprintf(text, is_instance(device) ? "MIG" : "GPU");
    for (int i = 0; i < 16; i++)
        text += sprintf(text, i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x",
                        (uint8_t)uuid.bytes[i]);
    return WHEN_READY(NVML_SUCCESS);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *wanted, nvmlDevice_t *device) {
    for (nvmlDevice_t each = handles; each < handles + COUNT_OF(handles); each++) {
        char text[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
        nvmlDeviceGetUUID(each, text, sizeof text);
        if (strcmp(text, wanted) == 0 && slot_of(each) < sim_settings()->installed &&
            (!is_instance(each) || sim_has_quirk(QUIRK_MIG)))
            return WHEN_READY((*device = each, NVML_SUCCESS));
    }
    return get_handle(-1, device);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    if (sim_has_quirk(QUIRK_MIG) && !is_instance(device))
        return NVML_ERROR_NO_PERMISSION;
    if (sim_has_quirk(QUIRK_INTEGRATED))
        return NVML_ERROR_NOT_SUPPORTED;
    ask_driver();
    memory->total = sim_settings()->capacity;
    memory->reserved = sim_settings()->card.driver_bytes;
    memory->used =
        sim_other_process_bytes() + (sim_has_quirk(QUIRK_FROZEN_NVML) ? 0 : own_bytes(device));
    memory->used += sim_has_quirk(QUIRK_NUMA_NODE) * GIB;
    memory->free = memory->total - MIN(memory->total, memory->reserved + memory->used);
    return WHEN_READY(NVML_SUCCESS);
}

// The first version counts the driver's own memory as used.
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    nvmlMemory_v2_t newer = {.version = nvmlMemory_v2};
    nvmlReturn_t result = nvmlDeviceGetMemoryInfo_v2(device, &newer);
    *memory = (nvmlMemory_t){newer.total, newer.free, newer.used + newer.reserved};
    return result;
}

#define MAX_PROCESSES 2

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_v2_t *out) {
    ask_driver();
    const nvmlProcessInfo_t all[MAX_PROCESSES] = {
        {.pid = OTHER_PID, .usedGpuMemory = sim_other_process_bytes()},
        {.pid = (unsigned)getpid() + (sim_has_quirk(QUIRK_HOST_PIDS) ? HOST_PID_OFFSET : 0),
         .usedGpuMemory = own_bytes(device)},
    };
    unsigned room = *count;
    *count = 0;
    for (const nvmlProcessInfo_t *process = all; process < all + MAX_PROCESSES; process++) {
        if (!process->usedGpuMemory || ++*count > room)
            continue;
        *out = *process;
        if (sim_has_quirk(QUIRK_NO_PROCESS_MEMORY))
            out->usedGpuMemory = (unsigned long long)NVML_VALUE_NOT_AVAILABLE;
        out++;
    }
    return WHEN_READY(*count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *out) {
    if (!sim_has_quirk(QUIRK_NVML_535))
        return nvmlDeviceGetComputeRunningProcesses_v2(device, count, out);
    struct larger {
        nvmlProcessInfo_v2_t start;
        unsigned long long protected_bytes;
    };
    nvmlProcessInfo_v2_t processes[MAX_PROCESSES];
    nvmlReturn_t result = nvmlDeviceGetComputeRunningProcesses_v2(device, count, processes);
    for (unsigned i = 0; result == NVML_SUCCESS && i < *count; i++)
        ((struct larger *)out)[i] = (struct larger){processes[i], 0};
    return result;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned *count,
                                                  nvmlProcessInfo_v1_t *out) {
    nvmlProcessInfo_t newer[MAX_PROCESSES];
    nvmlReturn_t result = nvmlDeviceGetComputeRunningProcesses_v2(device, count, newer);
    for (unsigned i = 0; result == NVML_SUCCESS && i < *count; i++)
        out[i] = (nvmlProcessInfo_v1_t){newer[i].pid, newer[i].usedGpuMemory};
    return result;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link,
                                                 nvmlIntNvLinkDeviceType_t *type) {
    return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link,
                                                 nvmlPciInfo_t *pci) {
    return NVML_ERROR_NOT_SUPPORTED;
}

// As between the cards of one machine with NVLink.
nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t device, nvmlDevice_t other,
                                    nvmlGpuP2PCapsIndex_t index, nvmlGpuP2PStatus_t *status) {
    *status = NVML_P2P_STATUS_OK;
    return WHEN_READY(NVML_SUCCESS);
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t device, nvmlGpuFabricInfoV_t *info) {
    info->state = NVML_GPU_FABRIC_STATE_NOT_SUPPORTED;
    return WHEN_READY(NVML_SUCCESS);
}
