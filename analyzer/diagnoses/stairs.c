#include "analyzer/diagnoses/stairs.h"

#include "analyzer/support/containers.h"

// Whatever is taken in these first steps is the pool's start.
#define WARM_UP_STEPS 3
// Code that takes a block more often than this many steps is hiding nothing, whatever its name.
#define LEAST_STEPS_BETWEEN 3
#define LEAST_STAIRS 3
// The pool has stopped once it has gone this many times as long as its last block should last.
#define CALM_FACTOR 2
// How much less evenly than with the steps the stairs may come with the compiles.
#define UNEVENNESS_ALLOWED 1.5

static const struct maker *maker_of(const struct replay *replay, const struct large_block *block) {
    return &replay->makers.all[block->maker];
}

static int by_time(const void *a, const void *b) {
    return ORDER(((const struct large_block *)a)->time_ns,
                 ((const struct large_block *)b)->time_ns);
}

// The newest block may not have filled far enough to show itself, but it has the size of the rest.
static struct large_block *pool_blocks(const struct replay *replay, uint32_t device) {
    struct {
        uint64_t key;
    } *sizes = NULL;
    FOR_EACH (block, replay->large_blocks)
        if (block->fills_like_a_pool)
            hmputs(sizes, (typeof(*sizes)){block->bytes});
    struct large_block *blocks = NULL;
    bool is_certain = false;
    FOR_EACH (block, replay->large_blocks) {
        struct maker_key key = maker_of(replay, block)->key;
        const struct site *site = &replay->sites[key.stack];
        if (key.device == device && !site->library_entry &&
            (site->in_pool || hmgeti(sizes, block->bytes) >= 0)) {
            arrput(blocks, *block);
            is_certain |= site->in_pool_library;
        }
    }
    hmfree(sizes);
    if (!is_certain && arrlenu(blocks) > WARM_UP_STEPS &&
        arrlenu(blocks) * LEAST_STEPS_BETWEEN > replay->makers.windows.steps)
        arrfree(blocks);
    SORT(blocks, by_time);
    return blocks;
}

// The ratio of the highest to the lowest, per byte, of what passed between one stair and the next.
static double unevenness(const struct stairs *stairs, bool in_compiles) {
    double lowest = INFINITY;
    double highest = 0;
    // The first block also holds what the job needs anyway.
    for (size_t i = stairs->first + (stairs->count > 1); i < stairs->first + stairs->count; i++) {
        const struct large_block *from = &stairs->blocks[i];
        uint64_t passed = in_compiles ? from[1].compiles_before - from->compiles_before
                                      : from[1].step - from->step;
        lowest = fmin(lowest, (double)passed / (double)from->bytes);
        highest = fmax(highest, (double)passed / (double)from->bytes);
    }
    return lowest > 0 ? highest / lowest : INFINITY;
}

static void measure(struct stairs *stairs) {
    const struct replay *replay = stairs->replay;
    const struct large_block *from = &stairs->blocks[stairs->first + (stairs->count > 1)];
    const struct large_block *last = &arrlast(stairs->blocks);
    double used = 0;
    for (const struct large_block *block = from; block < last; block++)
        used += (double)block->bytes;
    for (size_t i = 1; i <= stairs->count; i++)
        stairs->bytes += stairs->blocks[stairs->first + i].bytes;
    double steps = (double)(last->step - from->step);
    if (steps <= 0) {
        stairs->shape = TREND_STOPPED;
        return;
    }
    double per_step = used / steps;
    bool has_steps = replay_has_steps(replay);
    stairs->rate = (struct rate){has_steps ? per_step : NAN,
                                 used * NS_PER_SECOND / (double)(last->time_ns - from->time_ns)};
    stairs->steps_between = has_steps ? steps / (double)(last - from) : NAN;
    stairs->compiles_between =
        (double)(last->compiles_before - from->compiles_before) / (double)(last - from);
    stairs->follows_compiles =
        stairs->compiles_between >= 1 &&
        unevenness(stairs, true) <= UNEVENNESS_ALLOWED * unevenness(stairs, false);

    double used_since = per_step * (double)(replay->makers.windows.steps - last->step);
    stairs->slack = (uint64_t)fmax(0, (double)last->bytes - used_since);
    // The last block may be small only because the card was nearly full.
    if (used_since > CALM_FACTOR * (double)MAX(last->bytes, last[-1].bytes))
        stairs->shape = TREND_STOPPED;
    else
        stairs->shape = stairs->count >= LEAST_STAIRS ? TREND_GROWING : TREND_UNCLEAR;
}

void stairs_find(const struct replay *replay, struct stairs **all) {
    for (uint32_t device = 0; device < TRACE_MAX_DEVICES; device++) {
        struct stairs stairs = {.replay = replay, .device = device};
        stairs.blocks = replay->devices[device].peak_reserved ? pool_blocks(replay, device) : NULL;
        if (!stairs.blocks)
            continue;
        // What is taken after this phase belongs to the next.
        size_t count = arrlenu(stairs.blocks);
        while (count > 1 && stairs.blocks[count - 1].time_ns > replay->phase_end_ns)
            count--;
        arrsetlen(stairs.blocks, count);
        while (stairs.first + 1 < count && stairs.blocks[stairs.first + 1].step <= WARM_UP_STEPS)
            stairs.first++;
        stairs.count = count - stairs.first - 1;
        stairs.is_named = replay->sites[maker_of(replay, stairs.blocks)->key.stack].in_pool;
        if (stairs.count)
            measure(&stairs);
        arrput(*all, stairs);
    }
}

bool stairs_include(const struct stairs *all, const struct replay *replay, uint32_t maker) {
    FOR_EACH (stairs, all)
        FOR_EACH (block, stairs->blocks)
            if (stairs->replay == replay && block->maker == maker)
                return true;
    return false;
}
