// The thread for calls into NVIDIA's libraries that may be slow or must not be made in a callback.
// It is apart from the writer, so that a stuck driver does not stop the trace.
#pragma once

#include <stdbool.h>
#include <stdint.h>

void monitor_start(void (*run)(void));
void monitor_stop(unsigned timeout_ms);

// For a device that is about to be used: waits briefly until NVML can be asked about it.
void monitor_meet(uint32_t device);

// Asks for a sample of the devices soon.
void monitor_wake(void);

// For the thread itself. monitor_rest is false once it should stop.
bool monitor_rest(unsigned milliseconds);
bool monitor_take_wake(void);
bool monitor_has_met(uint32_t device);
void monitor_set_met(uint32_t device);
