#include "analyzer/diagnose/growth/new_segments.h"

#include "analyzer/base/containers.h"

// Whatever is taken in these first steps is the pool's start.
#define WARM_UP_STEPS 3
// Code that takes a block more often than this many steps is hiding nothing, whatever its name.
#define LEAST_STEPS_BETWEEN 3
#define LEAST_SEGMENTS 3
// The pool has stopped once it has gone this many times as long as its last block should last.
#define CALM_FACTOR 2
// How much less evenly than with the steps the segments may come with the compiles.
#define UNEVENNESS_ALLOWED 1.5

static const struct site *site_of(const struct loop *loop, const struct large_block *block) {
    return &loop->run->sites[block->site];
}

static uint64_t step_of(const struct new_segments *segments, const struct large_block *block) {
    return loop_step_at(segments->loop, block->tick);
}

static int by_time(const void *a, const void *b) {
    return ORDER(((const struct large_block *)a)->tick, ((const struct large_block *)b)->tick);
}

// The newest block may not have filled far enough to show itself, but it has the size of the rest.
static struct large_block *pool_blocks(const struct loop *loop, uint32_t device) {
    struct {
        uint64_t key;
    } *sizes = NULL;
    FOR_EACH (block, loop->run->large_blocks)
        if (block->fills_like_a_pool)
            hmputs(sizes, (typeof(*sizes)){block->bytes});
    struct large_block *blocks = NULL;
    bool is_certain = false;
    FOR_EACH (block, loop->run->large_blocks) {
        struct site_key key = site_of(loop, block)->key;
        const struct stack_info *info = &loop->run->stacks[key.stack];
        if (key.device == device && !info->library_entry &&
            (info->in_pool_library || hmgeti(sizes, block->bytes) >= 0)) {
            arrput(blocks, *block);
            is_certain |= info->in_pool_library;
        }
    }
    hmfree(sizes);
    if (!is_certain && arrlenu(blocks) > WARM_UP_STEPS &&
        arrlenu(blocks) * LEAST_STEPS_BETWEEN > loop->steps)
        arrfree(blocks);
    SORT(blocks, by_time);
    return blocks;
}

// The ratio of the highest to the lowest, per byte, of what passed between one segment and the
// next.
static double unevenness(const struct new_segments *segments, bool in_compiles) {
    double lowest = INFINITY;
    double highest = 0;
    // The first block also holds what the job needs anyway.
    for (size_t i = segments->first + (segments->count > 1); i < segments->first + segments->count;
         i++) {
        const struct large_block *from = &segments->blocks[i];
        uint64_t passed = in_compiles ? from[1].compiles_before - from->compiles_before
                                      : step_of(segments, from + 1) - step_of(segments, from);
        lowest = fmin(lowest, (double)passed / (double)from->bytes);
        highest = fmax(highest, (double)passed / (double)from->bytes);
    }
    return lowest > 0 ? highest / lowest : INFINITY;
}

static void measure(struct new_segments *segments) {
    const struct loop *loop = segments->loop;
    const struct large_block *from = &segments->blocks[segments->first + (segments->count > 1)];
    const struct large_block *last = &arrlast(segments->blocks);
    double used = 0;
    for (const struct large_block *block = from; block < last; block++)
        used += (double)block->bytes;
    for (size_t i = 1; i <= segments->count; i++)
        segments->bytes += segments->blocks[segments->first + i].bytes;
    double steps = (double)(step_of(segments, last) - step_of(segments, from));
    if (steps <= 0) {
        segments->shape = TREND_STOPPED;
        return;
    }
    double per_step = used / steps;
    bool has_steps = loop_has_steps(loop);
    segments->rate = (struct rate){has_steps ? per_step : NAN,
                                   used * NS_PER_SECOND / (double)(last->time_ns - from->time_ns)};
    segments->steps_between = has_steps ? steps / (double)(last - from) : NAN;
    segments->compiles_between =
        (double)(last->compiles_before - from->compiles_before) / (double)(last - from);
    segments->follows_compiles =
        segments->compiles_between >= 1 &&
        unevenness(segments, true) <= UNEVENNESS_ALLOWED * unevenness(segments, false);

    double used_since = per_step * (double)(loop->steps - step_of(segments, last));
    segments->slack = (uint64_t)fmax(0, (double)last->bytes - used_since);
    // The last block may be small only because the card was nearly full.
    if (used_since > CALM_FACTOR * (double)MAX(last->bytes, last[-1].bytes))
        segments->shape = TREND_STOPPED;
    else
        segments->shape = segments->count >= LEAST_SEGMENTS ? TREND_GROWING : TREND_UNCLEAR;
}

void new_segments_find(const struct loop *loop, struct new_segments **all) {
    for (uint32_t device = 0; device < TRACE_MAX_DEVICES; device++) {
        struct new_segments segments = {.loop = loop, .device = device};
        segments.blocks =
            loop->run->devices[device].peak_reserved ? pool_blocks(loop, device) : NULL;
        if (!segments.blocks)
            continue;
        // What is taken after this loop belongs to the next.
        size_t count = arrlenu(segments.blocks);
        while (count > 1 && segments.blocks[count - 1].time_ns > loop->end_ns)
            count--;
        arrsetlen(segments.blocks, count);
        while (segments.first + 1 < count &&
               step_of(&segments, &segments.blocks[segments.first + 1]) <= WARM_UP_STEPS)
            segments.first++;
        segments.count = count - segments.first - 1;
        segments.is_named =
            loop->run->stacks[site_of(loop, segments.blocks)->key.stack].in_pool_library;
        if (segments.count)
            measure(&segments);
        arrput(*all, segments);
    }
}

bool new_segments_include(const struct new_segments *all, const struct loop *loop, uint32_t site) {
    FOR_EACH (segments, all)
        FOR_EACH (block, segments->blocks)
            if (segments->loop == loop && block->site == site)
                return true;
    return false;
}
