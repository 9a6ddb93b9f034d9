// The one clock of a trace.
#pragma once

#include <stdint.h>
#include <time.h>

#include "schema/basics.h"

static inline uint64_t clock_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now(void) {
    return clock_read(CLOCK_MONOTONIC);
}

static inline void clock_rest(uint64_t nanoseconds) {
    nanosleep(&(struct timespec){(time_t)(nanoseconds / NS_PER_SECOND),
                                 (long)(nanoseconds % NS_PER_SECOND)},
              NULL);
}
