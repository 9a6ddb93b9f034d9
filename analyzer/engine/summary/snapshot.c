#include "analyzer/engine/summary/snapshot.h"

#include <math.h>

uint64_t outside_bytes(const struct outside *outside) {
    const uint64_t *s = outside->samples;
    if (outside->sample_count < SAMPLES_KEPT)
        return outside->sample_count ? s[outside->sample_count - 1] : 0;
    return MAX(MIN(s[0], s[1]), MIN(MAX(s[0], s[1]), s[2]));
}

uint64_t outside_own_bytes(const struct outside *outside) {
    return outside_bytes(outside) - MIN(outside_bytes(outside), outside->other_process_bytes);
}

static void add_blocks(const struct snapshot *snapshot, bool has_driver_calls, double *lines) {
    const struct usage *usage = &snapshot->usage;
    double in_libraries = (double)usage->library_bytes;
    double direct = (double)usage->bytes[ACCOUNT_DIRECT];
    lines[LINE_POOL_IN_USE] = (double)usage_allocated(usage) - direct;
    lines[LINE_POOL_CACHED] = (double)(usage_reserved(usage) - usage_allocated(usage));
    if (!has_driver_calls)
        return;
    lines[LINE_DIRECT] = direct - in_libraries - (double)snapshot->overhead.managed_bytes;
    lines[LINE_ROUNDING] = (double)snapshot->overhead.rounding_bytes;
    lines[LINE_LIBRARIES] = in_libraries + (double)usage->bytes[ACCOUNT_FRAMEWORK_LIBRARY];
}

static void add_readings(const struct snapshot *snapshot, bool has_driver_calls, double *lines) {
    const struct overhead *overhead = &snapshot->overhead;
    lines[LINE_USED] = (double)(overhead->other_process_bytes + overhead->hidden_bytes +
                                overhead_block_bytes(overhead, &snapshot->usage));
    lines[LINE_DRIVER] = (double)overhead->driver_bytes;
    lines[LINE_TOTAL] = (double)overhead->total_bytes;
    if (overhead->knows_others)
        lines[LINE_OTHER_PROCESSES] = (double)overhead->other_process_bytes;
    if (overhead->knows_context)
        lines[LINE_CONTEXT] = (double)overhead->charged_bytes[CHARGE_CONTEXT];
    if (!has_driver_calls)
        return;
    lines[LINE_LIBRARIES] += (double)overhead->charged_bytes[CHARGE_LIBRARIES];
    lines[LINE_GRAPHS] = (double)overhead->charged_bytes[CHARGE_GRAPHS];
    lines[LINE_MODULES] = (double)overhead->charged_bytes[CHARGE_MODULES];
}

// For a trace that has only samples, which race with the job.
static void add_samples(const struct snapshot *snapshot, const struct device *device,
                        double *lines) {
    const struct outside *outside = &snapshot->outside;
    if (outside->sample_count)
        lines[LINE_USED] = (double)(usage_reserved(&snapshot->usage) + outside_bytes(outside));
    if (outside->knows_other_processes)
        lines[LINE_OTHER_PROCESSES] = (double)outside->other_process_bytes;
    if (device->total_bytes)
        lines[LINE_TOTAL] = (double)device->total_bytes;
}

void snapshot_lines(const struct snapshot *snapshot, const struct device *device,
                    bool has_driver_calls, double lines[LINE_LIMIT]) {
    for (enum ledger_line line = 0; line < LINE_LIMIT; line++)
        lines[line] = NAN;
    add_blocks(snapshot, has_driver_calls, lines);
    if (snapshot->overhead.is_read)
        add_readings(snapshot, has_driver_calls, lines);
    else
        add_samples(snapshot, device, lines);
    lines[LINE_UNEXPLAINED] = lines[LINE_USED];
    for (enum ledger_line line = 0; line < LINE_UNEXPLAINED; line++)
        lines[LINE_UNEXPLAINED] -= isnan(lines[line]) ? 0 : lines[line];
    double free_bytes = lines[LINE_TOTAL] - lines[LINE_USED] - fmax(lines[LINE_DRIVER], 0);
    lines[LINE_FREE] = free_bytes < 0 ? 0 : free_bytes;
}
