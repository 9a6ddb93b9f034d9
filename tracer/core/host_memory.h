// The job's resident memory on the host, where compiled graphs live when there is no device.
#pragma once

#include <stdint.h>

// 0 if /proc does not say.
uint64_t host_memory_bytes(void);
