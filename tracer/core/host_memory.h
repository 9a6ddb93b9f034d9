// The host's memory.
#pragma once

#include <stdint.h>

// The process's resident part. 0 if that cannot be read.
uint64_t host_memory_bytes(void);

struct host_room {
    uint64_t limit; // 0 if it cannot be read
    uint64_t free;  // with what the kernel can take back from its caches
};

// Of the machine or of the job's control group, whichever has less left. For one thread only.
struct host_room host_memory_room(void);
