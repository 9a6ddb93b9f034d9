// What the driver says of a device. These calls create no context and disturb no capture.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define DEVICE_UUID_BYTES 37

// Records its name and size, and gives its UUID as NVML spells it after "GPU-" or "MIG-".
bool devices_describe(uint32_t ordinal, char uuid[DEVICE_UUID_BYTES]);

// Calls cuDeviceGetCount, and says whether that succeeded.
bool devices_ping(void);
