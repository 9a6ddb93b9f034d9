// A scan's limits are in processor time, so that it finds on a busy machine what it would on an
// idle one.
#pragma once

#include "schema/clock.h"

static inline uint64_t scan_clock(void) {
    return clock_read(CLOCK_THREAD_CPUTIME_ID);
}
