// Which events a fold can do without. The first pass cuts the stretch into folds, and picks the
// moments that must stay exact. The second drops each block that was alive at none of those.
#include "schema/basics.h"
#include "tracer/core/writer/stretch.h"

// Growth is judged in 64 to 128 windows; a fold's floors, and its samples, stand in for a few.
#define FOLDS 48
#define SAMPLES_PER_FOLD 4
// NVML's figures for all devices and processes come this close together.
#define SAMPLE_LASTS_NS (20 * NS_PER_MS)

// What is added up, for a device or for all. The analyzer's own totals are one of these.
enum total {
    TOTAL_IN_POOLS,
    TOTAL_FROM_DRIVER,
    TOTAL_WITHOUT_SEGMENTS,
    TOTAL_LIMIT
};

struct peak {
    uint64_t level;
    uint64_t highest;
    uint32_t index; // plus 1
};

// Of one pool's samples in a fold, or the host's.
struct extremes {
    uint64_t key;
    uint64_t low;
    uint64_t high;
    uint32_t indices[3]; // of the lowest, the highest and the last
};

struct planner {
    struct stretch *stretch;
    uint64_t fold_ns;
    uint64_t next_fold_ns;
    uint64_t next_sample_ns;
    uint64_t sample_end_ns;
    struct peak peaks[TRACE_MAX_DEVICES + 1][TOTAL_LIMIT];
    struct table extremes;
    uint32_t last_failure; // plus 1
    bool is_in_old_fold;

    // Both passes follow these.
    unsigned captures;
    bool has_other_pools;
    // In the second: the last events to keep blocks alive, plus 1.
    uint32_t last_keeper;
    uint32_t last_driver_keeper;
};

static void follow_captures(struct planner *planner, const struct event *event) {
    planner->captures += event->kind == EVENT_CAPTURE_BEGIN;
    planner->captures -= event->kind == EVENT_CAPTURE_END && planner->captures;
    planner->has_other_pools |=
        event->kind == EVENT_POOL_HEAP || event->origin == ORIGIN_OTHER_POOL;
}

static void follow_levels(struct planner *planner, const struct event *event, uint32_t index,
                          struct live_block *block) {
    if (event->origin == ORIGIN_PINNED)
        return;
    // A free does not say which device it is on, or whether it is a segment's.
    if (event->kind == EVENT_ALLOC)
        block->site = (uint32_t)(MIN(event->device, TRACE_MAX_DEVICES - 1) << 1 | !!event->segment);
    bool counts[] = {is_inside_pool(event), !is_inside_pool(event), !(block->site & 1)};
    struct peak *rows[] = {planner->peaks[block->site >> 1], planner->peaks[TRACE_MAX_DEVICES]};
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        for (enum total total = 0; total < TOTAL_LIMIT; total++) {
            struct peak *peak = &rows[row][total];
            peak->level += !counts[total]               ? 0
                           : event->kind == EVENT_ALLOC ? block->bytes
                                                        : -block->bytes;
            if (counts[total] && event->kind == EVENT_ALLOC && index != BEFORE_STRETCH &&
                peak->level > peak->highest)
                *peak = (struct peak){peak->level, peak->level, index + 1};
        }
    }
}

static void follow_extremes(struct planner *planner, const struct event *event, uint32_t index) {
    uint64_t value = event->bytes + event->reserved_bytes + event->host_bytes;
    struct extremes *row = table_add(
        &planner->extremes, ((event->handle + event->pool) * EVENT_KIND_LIMIT + event->kind) << 7 |
                                event->device << 1 | 1);
    if (!row) {
        planner->stretch->has_failed = true;
        return;
    }
    bool is_first = !row->indices[2];
    if (is_first || value < row->low)
        row->low = value, row->indices[0] = index + 1;
    if (is_first || value > row->high)
        row->high = value, row->indices[1] = index + 1;
    row->indices[2] = index + 1;
}

static void keep_extremes(struct planner *planner) {
    EACH_ROW (struct extremes, row, &planner->extremes)
        for (size_t i = 0; i < COUNT_OF(row->indices); i++)
            planner->stretch->fates[row->indices[i] - 1] &= ~FATE_DROPPED;
    table_deinit(&planner->extremes);
}

static void end_fold(struct planner *planner) {
    uint8_t *fates = planner->stretch->fates;
    for (size_t device = 0; device <= TRACE_MAX_DEVICES; device++) {
        for (enum total total = 0; total < TOTAL_LIMIT; total++) {
            struct peak *peak = &planner->peaks[device][total];
            if (peak->index)
                fates[peak->index - 1] |=
                    total == TOTAL_FROM_DRIVER ? FATE_KEEPS_DRIVER_BLOCKS : FATE_KEEPS_BLOCKS;
            *peak = (struct peak){.level = peak->level};
        }
    }
    if (planner->last_failure)
        fates[planner->last_failure - 1] |= FATE_KEEPS_BLOCKS;
    planner->last_failure = 0;
    keep_extremes(planner);
}

static enum fate fate_of_sample(struct planner *planner, const struct event *event) {
    if (event->kind == EVENT_DEVICE_SAMPLE && event->time_ns >= planner->next_sample_ns) {
        planner->sample_end_ns = event->time_ns + SAMPLE_LASTS_NS;
        planner->next_sample_ns = event->time_ns + planner->fold_ns / SAMPLES_PER_FOLD;
    }
    return event->time_ns < planner->sample_end_ns ? FATE_KEEPS_DRIVER_BLOCKS : FATE_DROPPED;
}

static enum fate fate_of(struct planner *planner, const struct event *event, uint32_t index) {
    switch (event->kind) {
    case EVENT_LAUNCH:
    case EVENT_COPY:
    case EVENT_MEMSET:
        // A graph is made of these.
        return planner->captures ? 0 : FATE_DROPPED;
    case EVENT_GRAPH_LAUNCH:
    case EVENT_GRAPH_UPDATE:
    case EVENT_KERNEL_TIME:
    case EVENT_SYNCHRONIZE:
    case EVENT_RANGE_BEGIN:
    case EVENT_RANGE_END:
    case EVENT_MARK:
    case EVENT_GRAPH_RUN:
    case EVENT_CALL:
    case EVENT_POOL_TOTALS:
        return FATE_DROPPED;
    case EVENT_HOST_SAMPLE:
    case EVENT_POOL_SIZE:
        follow_extremes(planner, event, index);
        return FATE_DROPPED;
    case EVENT_READING:
        return event->charge == CHARGE_LATER ? fate_of_sample(planner, event)
                                             : FATE_KEEPS_DRIVER_BLOCKS;
    case EVENT_DEVICE_SAMPLE:
    case EVENT_PROCESS_SAMPLE:
        return fate_of_sample(planner, event);
    case EVENT_SCAN:
        return FATE_KEEPS_BLOCKS;
    case EVENT_FAILURE:
        planner->last_failure = event->segment ? planner->last_failure : index + 1;
        return 0;
    default:
        return 0;
    }
}

// An older fold's sums cannot be divided, so a new one never starts inside it.
static void choose_moments(void *context, const struct event *event, uint32_t index,
                           struct live_block *block) {
    struct planner *planner = context;
    follow_captures(planner, event);
    if (index != BEFORE_STRETCH) {
        if (!index || (event->time_ns >= planner->next_fold_ns && !planner->is_in_old_fold)) {
            end_fold(planner);
            planner->next_fold_ns = event->time_ns + planner->fold_ns;
            planner->stretch->fates[index] |= FATE_STARTS_FOLD;
        }
        planner->is_in_old_fold = event->kind == EVENT_FOLD_BEGIN ||
                                  (planner->is_in_old_fold && event->kind != EVENT_FOLD_END);
        planner->stretch->fates[index] |= fate_of(planner, event, index);
    }
    if (block)
        follow_levels(planner, event, index, block);
}

// Another pool's blocks may end, with no word, when the driver's block around them does.
static void drop_blocks(void *context, const struct event *event, uint32_t index,
                        struct live_block *block) {
    struct planner *planner = context;
    follow_captures(planner, event);
    if (index == BEFORE_STRETCH)
        return;
    uint8_t *fates = planner->stretch->fates;
    if (block && event->kind == EVENT_FREE && block->birth != BEFORE_STRETCH &&
        !planner->captures) {
        bool is_kept = block->birth < planner->last_keeper ||
                       (!is_inside_pool(event) &&
                        (planner->has_other_pools || block->birth < planner->last_driver_keeper));
        fates[index] |= is_kept ? 0 : FATE_DROPPED;
        fates[block->birth] |= is_kept ? 0 : FATE_DROPPED;
    }
    if (fates[index] & FATE_KEEPS_BLOCKS || planner->captures)
        planner->last_keeper = index + 1;
    if (fates[index] & FATE_KEEPS_DRIVER_BLOCKS)
        planner->last_driver_keeper = index + 1;
}

void stretch_plan(struct stretch *stretch) {
    struct planner planner = {.stretch = stretch,
                              .fold_ns = (stretch->last_ns - stretch->first_ns) / FOLDS + 1,
                              .extremes = TABLE_OF(struct extremes)};
    stretch_scan(stretch, choose_moments, &planner);
    end_fold(&planner);
    planner.captures = 0;
    stretch_scan(stretch, drop_blocks, &planner);
}
