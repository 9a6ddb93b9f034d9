// The thread for calls into NVIDIA's libraries that may be slow or must not be made in a callback.
// It is apart from the writer, so that a stuck driver does not stop the trace.
#pragma once

#include <stdint.h>

void monitor_start(void);
void monitor_stop(unsigned timeout_ms);

// For a device that is about to be used: waits briefly until NVML can be asked about it.
void monitor_meet(uint32_t device);

// Asks for a sample of the devices soon.
void monitor_wake(void);
