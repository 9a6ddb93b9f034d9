// Samples of each device's memory, and of the processes on it, as nvidia-smi would show them.
// For the monitor thread only.
#pragma once

#include <stdint.h>

// NVML numbers devices in its own order, so they are matched by UUID.
void nvml_watch(uint32_t device, const char *uuid);
void nvml_sample(void);
