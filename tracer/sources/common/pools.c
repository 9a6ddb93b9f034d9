#include "tracer/sources/common/pools.h"

#include <errno.h>
#include <stdatomic.h>

#include "schema/tables.h"
#include "tracer/core/recorder.h"
#include "tracer/python/scan/scan_schedule.h"
#include "tracer/sources/common/failure.h"
#include "tracer/stacks/stack.h"

static _Thread_local struct pool *growing;
static struct pool *_Atomic torch_pool;

// Two threads may both declare it. The id that loses is never used.
uint32_t pool_id(struct pool *pool) {
    static _Atomic uint32_t count;
    uint32_t id = pool->id;
    if (id || !recorder_is_on() || count >= TRACE_MAX_POOLS)
        return id;
    uint32_t fresh = ++count;
    if (fresh > TRACE_MAX_POOLS)
        return 0;
    record_event(&(struct event){.kind = EVENT_POOL,
                                 .pool = fresh,
                                 .name = record_string(pool->name),
                                 .pool_kind = pool->kind});
    return atomic_compare_exchange_strong(&pool->id, &id, fresh) ? fresh : id;
}

void pool_record_block(struct pool *pool, uint32_t device, uint64_t address, uint64_t bytes) {
    if (!recorder_is_on() || device >= TRACE_MAX_DEVICES || !bytes)
        return;
    int error = errno;
    struct event event = {.kind = EVENT_ALLOC,
                          .stack = stack_capture(STACK_PYTHON_OR_NATIVE),
                          .pool = pool_id(pool),
                          .device = device,
                          .origin = ORIGIN_OTHER_POOL,
                          .address = address,
                          .bytes = bytes};
    (address ? record_event : record_failure)(&event);
    scan_schedule_follow(1);
    errno = error;
}

void pool_record_release(uint64_t address) {
    if (!recorder_is_on() || !address)
        return;
    record_event(&(struct event){.kind = EVENT_FREE,
                                 .stack = stack_capture(STACK_PYTHON_OR_NATIVE),
                                 .origin = ORIGIN_OTHER_POOL,
                                 .address = address});
    scan_schedule_follow(-1);
}

void pool_set_growing(struct pool *pool) {
    growing = pool;
}

struct pool *pool_growing(void) {
    return growing;
}

void pool_set_torch(struct pool *pool) {
    torch_pool = pool;
}

struct pool *pool_of_torch(void) {
    return torch_pool;
}
