#include "tracer/sources/pools.h"

#include <errno.h>

#include "schema/tables.h"
#include "tracer/failure.h"
#include "tracer/python/scan_schedule.h"
#include "tracer/recorder.h"
#include "tracer/stacks/stack.h"

static _Thread_local bool growing;

void pool_record_block(uint32_t device, uint64_t address, uint64_t bytes) {
    if (!recorder_is_on() || device >= TRACE_MAX_DEVICES || !bytes)
        return;
    int error = errno;
    struct event event = {.kind = EVENT_ALLOC,
                          .stack = stack_capture(STACK_PYTHON_OR_NATIVE),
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

void pool_set_growing(bool is_growing) {
    growing = is_growing;
}

bool pool_is_growing(void) {
    return growing;
}
