// Each device's memory, and the processes on it, as nvidia-smi would show them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NVML_MAX_PROCESSES 256

struct nvml_reading {
    uint64_t used_bytes;
    uint64_t driver_bytes;
    uint64_t free_bytes;
    uint32_t process_count;
    struct nvml_process {
        uint64_t pid;
        uint64_t bytes;
    } processes[NVML_MAX_PROCESSES];
};

// For the monitor thread. NVML numbers devices in its own order, so they are matched by UUID.
void nvml_watch(uint32_t device, const char *uuid);

// On any thread, and inside a callback too, since NVML is not CUDA. False for a device that is not
// watched.
bool nvml_read(uint32_t device, struct nvml_reading *reading);
