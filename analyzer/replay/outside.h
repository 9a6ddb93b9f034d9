// The part of a device that NVML sees in use beyond the job's own blocks: its context, modules and
// libraries, and other processes.
#pragma once

#include <stdbool.h>

#include "schema/event.h"

// A sample races with the job's allocations, so the figure is the median of this many.
#define SAMPLES_KEPT 3

struct outside {
    uint64_t samples[SAMPLES_KEPT];
    uint64_t sample_count;
    uint64_t last_used_bytes;
    // Known only where NVML lists this job's pid, which it does not inside a container.
    bool knows_other_processes;
    uint64_t other_process_bytes;
    // What NVML lists for the others: in the first sample, and in the latest.
    uint64_t first_listed_bytes;
    uint64_t listed_bytes;
    // Where a failure says only how much was free.
    bool knows_free;
    uint64_t free_bytes;
};

void outside_apply(struct outside *outside, const struct event *event, uint64_t reserved_bytes,
                   uint64_t own_pid);

// 0 if there are no samples.
uint64_t outside_bytes(const struct outside *outside);
// The same, without other processes where NVML tells them apart.
uint64_t outside_own_bytes(const struct outside *outside);
