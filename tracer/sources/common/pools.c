#include "tracer/sources/common/pools.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#include "schema/tables.h"
#include "tracer/core/recorder.h"
#include "tracer/python/scan/recent_blocks.h"
#include "tracer/python/scan/scan_schedule.h"
#include "tracer/sources/common/failure.h"
#include "tracer/sources/common/tasks.h"
#include "tracer/stacks/stack.h"

static _Thread_local struct pool *growing;
static _Thread_local struct driver_blocks driver_blocks;
static struct pool *_Atomic torch_pool;
static _Atomic uint64_t given_up; // a bit for each framework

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
                                 .pool_kind = pool->kind,
                                 .location = pool->location});
    return atomic_compare_exchange_strong(&pool->id, &id, fresh) ? fresh : id;
}

// Where there is one, the job may yet fork the processes that use it, and those are not recorded
// once their parent is. WSL has the second file.
static bool machine_has_gpu(void) {
    static _Atomic int answer;
    if (!answer) {
        int error = errno;
        answer = access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0 ? 1 : -1;
        errno = error;
    }
    return answer > 0;
}

bool pool_is_recorded(const struct pool *pool) {
    if (pool->location == LOCATION_ON_DEVICE)
        return recorder_is_on();
    return !recorder_devices() && !machine_has_gpu() && (recorder_is_on() || recorder_turn_on());
}

void pool_note_task(const struct pool *host_pool, uint64_t task) {
    if (recorder_is_on() || pool_is_recorded(host_pool))
        task_note(task);
}

void pool_give_up(enum compile_engine framework) {
    given_up |= 1ULL << framework;
}

void pools_report_trouble(void) {
    static uint64_t reported;
    for (enum compile_engine row = 0; row < ENGINE_LIMIT; row++) {
        if (!((given_up & ~reported) >> row & 1))
            continue;
        reported |= 1ULL << row;
        record_trouble("the pool of this release of %s cannot be seen into, so its segments are "
                       "recorded in place of its tensors",
                       framework_name(row));
    }
}

void pool_record_request(struct pool *pool, struct event *request) {
    if (!recorder_is_on() || request->device >= TRACE_MAX_DEVICES || !request->bytes)
        return;
    int error = errno;
    request->kind = EVENT_ALLOC;
    request->stack = task_stack() ?: pool->dispatch_stack;
    request->pool = pool_id(pool);
    request->origin = ORIGIN_OTHER_POOL;
    (request->address ? record_event : record_failure)(request);
    recent_blocks_add(request->address);
    scan_schedule_follow(1);
    errno = error;
}

void pool_record_block(struct pool *pool, uint32_t device, uint64_t address, uint64_t bytes) {
    pool_record_request(pool,
                        &(struct event){.device = device, .address = address, .bytes = bytes});
}

void pool_record_release(uint64_t address) {
    if (!recorder_is_on() || !address)
        return;
    record_event(&(struct event){.kind = EVENT_FREE,
                                 .stack = stack_capture(STACK_PYTHON_OR_NATIVE),
                                 .origin = ORIGIN_OTHER_POOL,
                                 .address = address});
    recent_blocks_remove(address);
    scan_schedule_follow(-1);
}

uint32_t first_device(void) {
    uint64_t devices = recorder_devices();
    return devices ? (uint32_t)__builtin_ctzll(devices) : 0;
}

struct driver_blocks driver_blocks_of_thread(void) {
    return driver_blocks;
}

void driver_blocks_add(uint32_t device) {
    driver_blocks = (struct driver_blocks){driver_blocks.count + 1, device};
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
