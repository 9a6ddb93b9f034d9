// How a source records the blocks inside a pool.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "schema/event.h"
#include "tracer/core/modules.h"

struct pool {
    const char *name;
    enum pool_kind kind;
    enum location location;
    const struct module *library; // whose own driver allocations are its segments, or NULL
    // Of the last call into the framework, for its threads that have no Python frames; or 0.
    _Atomic uint64_t dispatch_stack;
    _Atomic uint32_t id;
};

// Puts the pool in the trace, the first time. 0 while that cannot be done.
uint32_t pool_id(struct pool *pool);

// A pool of the host's memory stands in for the card on a machine that has none. This starts the
// recording for it, if need be.
bool pool_is_recorded(const struct pool *pool);

// task_note(), for a framework that has such a pool. Many tasks may be queued before the first one
// allocates, so this starts the recording too.
void pool_note_task(const struct pool *host_pool, uint64_t task);

// For the report to say that this framework's hooks did not fit its release.
void pool_give_up(enum compile_engine framework);
// On the monitor's thread.
void pools_report_trouble(void);

// Its device, address, bytes, spare bytes and instance. With address 0, it failed for good.
void pool_record_request(struct pool *pool, struct event *request);
void pool_record_block(struct pool *pool, uint32_t device, uint64_t address, uint64_t bytes);
// Before the pool can hand the address out again.
void pool_record_release(uint64_t address);

// For a process that uses one device.
uint32_t first_device(void);

// Until it is given NULL, whatever the thread takes from the driver is a segment of this pool.
void pool_set_growing(struct pool *pool);
struct pool *pool_growing(void);

struct driver_blocks {
    uint64_t count;
    uint32_t device; // of the last
};

// That this thread has asked the driver for.
struct driver_blocks driver_blocks_of_thread(void);
void driver_blocks_add(uint32_t device);

// PyTorch's segments are known by their native stack. NULL until its pool is hooked.
void pool_set_torch(struct pool *pool);
struct pool *pool_of_torch(void);
