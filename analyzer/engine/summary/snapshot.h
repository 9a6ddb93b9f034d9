// One device at one moment: the job's blocks, and what NVML says of the rest.
#pragma once

#include "analyzer/engine/summary/block.h"
#include "analyzer/engine/summary/ledger.h"
#include "schema/tables.h"

// A sample races with the job's allocations, so the figure is the median of this many.
#define SAMPLES_KEPT 3

// The part that NVML's samples see in use beyond the job's blocks, other processes included.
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

// 0 if there are no samples.
uint64_t outside_bytes(const struct outside *outside);
// The same, without other processes where NVML tells them apart.
uint64_t outside_own_bytes(const struct outside *outside);

// The driver takes a card's memory a page at a time.
#define PAGE_BYTES (2 * MIB)

// The same part, from the readings that were taken around each cause.
struct overhead {
    // Of the blocks, at all times.
    int64_t rounding_bytes; // the rest of the driver's pages that they touch
    int64_t managed_bytes;  // which need not be on the device at all

    // As of the last reading.
    uint64_t read_ns;
    bool is_read;
    bool knows_others;
    bool knows_context;
    int64_t other_process_bytes;
    int64_t driver_bytes;
    int64_t total_bytes;
    int64_t hidden_bytes; // the job's, less its blocks
    int64_t charged_bytes[CHARGE_LIMIT];
};

// What the job's blocks take of the device.
static inline int64_t overhead_block_bytes(const struct overhead *overhead,
                                           const struct usage *usage) {
    return (int64_t)(usage_reserved(usage) + usage->bytes[ACCOUNT_FRAMEWORK_LIBRARY]) +
           overhead->rounding_bytes - overhead->managed_bytes;
}

enum moment {
    MOMENT_PEAK,
    MOMENT_FAILURE,
    MOMENT_END,
    MOMENT_REQUESTED // the first of those that the options ask for
};

struct requested_moment {
    bool is_step;
    uint64_t step; // as it begins; from 1
    uint64_t time_ns;
};

struct snapshot {
    bool is_taken;
    uint64_t tick;
    uint64_t time_ns;
    uint32_t call;      // the latest, as a block has it
    uint64_t pass_tick; // at which its pass began
    struct usage usage;
    struct outside outside;
    struct overhead overhead;
    struct block *blocks; // an stb_ds array, by birth
};

// The lines of its ledger.
void snapshot_lines(const struct snapshot *snapshot, const struct device *device,
                    bool has_driver_calls, double lines[LINE_LIMIT]);
