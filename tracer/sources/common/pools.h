// How a source records the blocks inside a pool.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "schema/event.h"
#include "tracer/core/modules.h"

struct pool {
    const char *name;
    enum pool_kind kind;
    const struct module *library; // whose own driver allocations are its segments, or NULL
    _Atomic uint32_t id;
};

// Puts the pool in the trace, the first time. 0 while that cannot be done.
uint32_t pool_id(struct pool *pool);

// With address 0, a request that failed for good.
void pool_record_block(struct pool *pool, uint32_t device, uint64_t address, uint64_t bytes);
// Before the pool can hand the address out again.
void pool_record_release(uint64_t address);

// Until it is given NULL, whatever the thread takes from the driver is a segment of this pool.
void pool_set_growing(struct pool *pool);
struct pool *pool_growing(void);

// PyTorch's segments are known by their native stack. NULL until its pool is hooked.
void pool_set_torch(struct pool *pool);
struct pool *pool_of_torch(void);
