#include "analyzer/engine/memory/overhead.h"

#include "analyzer/base/containers.h"

struct shared_page {
    uint64_t key;
    uint64_t value; // the blocks that touch it
};

void pages_deinit(struct pages *pages) {
    hmfree(pages->shared);
}

// Whether the block is the page's only one.
static bool touch(struct pages *pages, uint64_t page, bool is_birth) {
    uint64_t others = hmget(pages->shared, page) - !is_birth;
    if (is_birth || others)
        hmput(pages->shared, page, others + is_birth);
    else
        (void)hmdel(pages->shared, page);
    return !others;
}

void overhead_follow_block(struct overhead *overhead, struct pages *pages,
                           const struct block *block, bool is_birth) {
    int64_t sign = is_birth ? 1 : -1;
    if (block->origin == ORIGIN_MANAGED && block->account == ACCOUNT_DIRECT)
        overhead->managed_bytes += sign * (int64_t)block->bytes;
    if ((block->origin != ORIGIN_PLAIN && block->origin != ORIGIN_PITCHED) || !block->bytes ||
        (block->address | block->bytes) % PAGE_BYTES == 0)
        return;
    uint64_t first = block->address / PAGE_BYTES;
    uint64_t last = first + (block->address % PAGE_BYTES + block->bytes - 1) / PAGE_BYTES;
    uint64_t count = touch(pages, first, is_birth);
    if (last > first)
        count += last - first - 1 + touch(pages, last, is_birth);
    overhead->rounding_bytes += sign * ((int64_t)(count * PAGE_BYTES) - (int64_t)block->bytes);
}

// With no figure for this process, the others are taken to hold what they did before it came.
// That figure also leaves out managed memory, which would then look like theirs.
static void find_others(struct overhead *overhead, const struct event *reading,
                        enum context_state context) {
    bool has_own = reading->own_bytes != BYTES_UNKNOWN && !overhead->managed_bytes;
    if (!has_own && context != CONTEXT_ABSENT)
        return;
    overhead->other_process_bytes =
        (int64_t)(reading->bytes - (has_own ? MIN(reading->own_bytes, reading->bytes) : 0));
    if (!overhead->knows_others && overhead->is_read)
        overhead->charged_bytes[CHARGE_UNEXPLAINED] -= overhead->other_process_bytes;
    overhead->knows_others = true;
}

void overhead_read(struct overhead *overhead, const struct event *reading,
                   const struct usage *usage, enum context_state context) {
    find_others(overhead, reading, context);
    overhead->is_read = true;
    overhead->read_ns = reading->time_ns;
    overhead->driver_bytes = (int64_t)reading->reserved_bytes;
    overhead->total_bytes =
        (int64_t)(reading->bytes + reading->reserved_bytes + reading->free_bytes);
    overhead->hidden_bytes = (int64_t)reading->bytes - overhead->other_process_bytes -
                             overhead_block_bytes(overhead, usage);
    if (context == CONTEXT_ABSENT)
        memset(overhead->charged_bytes, 0, sizeof overhead->charged_bytes);
    if (context != CONTEXT_ALIVE || reading->charge == CHARGE_LATER)
        return;
    int64_t before = 0;
    bool is_first = true;
    for (enum charge charge = 0; charge < CHARGE_LIMIT; charge++) {
        before += overhead->charged_bytes[charge];
        is_first &= !overhead->charged_bytes[charge];
    }
    // Whatever else the first reading was taken for, nearly all of it is the context.
    enum charge charge = !is_first                ? reading->charge
                         : overhead->knows_others ? CHARGE_CONTEXT
                                                  : CHARGE_UNEXPLAINED;
    overhead->knows_context |= is_first && overhead->knows_others;
    overhead->charged_bytes[charge] += overhead->hidden_bytes - before;
}

void outside_apply(struct outside *outside, const struct event *event, uint64_t reserved_bytes,
                   uint64_t own_pid) {
    if (event->kind == EVENT_DEVICE_SAMPLE) {
        outside->last_used_bytes = event->bytes;
        outside->listed_bytes = 0;
        outside->samples[outside->sample_count++ % SAMPLES_KEPT] =
            event->bytes - MIN(event->bytes, reserved_bytes);
    } else if (event->pid == own_pid && event->bytes != BYTES_UNKNOWN) {
        outside->knows_other_processes = true;
        outside->other_process_bytes =
            outside->last_used_bytes - MIN(outside->last_used_bytes, event->bytes);
    } else if (event->bytes != BYTES_UNKNOWN) {
        outside->listed_bytes += event->bytes;
        outside->first_listed_bytes += outside->sample_count == 1 ? event->bytes : 0;
    }
}
