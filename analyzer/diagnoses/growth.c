#include "analyzer/diagnoses/growth.h"

#include "analyzer/diagnoses/grouping.h"
#include "analyzer/support/containers.h"

// Growth that other makers' steady decline makes up for to this share is memory changing hands.
#define HANDOVER_SHARE 0.8
// After the main loop, a maker must pass its old peak by this factor; else it is only doing what
// it did in each periodic evaluation.
#define NEW_PEAK_FACTOR 1.5

// One batch's tensor, of random size, can be larger a few times running.
#define LEAST_SWELLINGS 8
// Modules that load on first use make a few rises in what only NVML sees, and so does a pool that
// is sampled at any point in a step.
#define LEAST_SAMPLED_RISES 8

// Every pool has a few segments that are mostly empty.
#define LEAST_WASTE_BYTES (128 * MIB)

bool is_wasteful(uint64_t peak_reserved, uint64_t peak_allocated) {
    return peak_reserved >= peak_allocated + MAX(peak_allocated, LEAST_WASTE_BYTES);
}

// Had each rise been a new block, there would be at least as many blocks as rises.
bool grower_swells(const struct replay *replay, const struct grower *grower) {
    uint64_t blocks = grower_maker(replay, grower)->count;
    return blocks && blocks * 2 <= grower->trend.rises &&
           grower_maker(replay, grower)->held.level * 2 >= grower->trend.top;
}

struct grower growth_measure(const struct replay *replay, const struct series *series) {
    const struct windows *windows = &replay->makers.windows;
    uint64_t floors[MAX_WINDOWS];
    uint32_t count = series->floors ? series_floors(series, windows, floors) : 0;
    bool job_died = replay->failures.is_pending && replay->phase.end_work == UINT64_MAX;
    struct grower grower = {.trend = trend_of(floors, count, job_died)};
    struct trend *trend = &grower.trend;
    if (trend->shape == TREND_FLAT)
        return grower;
    double steps = (double)windows->steps_each * (trend->last_window - trend->from_window);
    double ns = (double)windows->start_ns[trend->last_window] -
                (double)windows->start_ns[trend->from_window];
    grower.rate.per_step = replay_has_steps(replay) ? (double)trend->gain / steps : NAN;
    grower.rate.per_second = ns > 0 ? (double)trend->gain * NS_PER_SECOND / ns : NAN;
    // What was there before the first rise is the leak's own, if one more rise in the same rhythm
    // would account for it.
    uint64_t usual_rise = (trend->top - trend->baseline) / trend->rises;
    uint32_t usual_pause = (trend->last_window - trend->first_window) / (trend->rises - 1);
    if (trend->first_window <= usual_pause && trend->baseline <= 2 * usual_rise) {
        trend->first_window = 0;
        trend->baseline = 0;
    }
    grower.amount = MAX(trend->top, series->level) - trend->baseline;
    return grower;
}

static struct grower growth_of_graphs(const struct storm *storm) {
    struct grower graphs = growth_measure(storm->replay, &storm->chain->alive);
    return graphs.trend.shape == TREND_GROWING ? graphs : (struct grower){0};
}

bool graphs_pile_up(const struct storm *storm) {
    return growth_of_graphs(storm).trend.shape == TREND_GROWING;
}

struct grower growth_of_objects(const struct storm *storm) {
    struct grower total = growth_of_graphs(storm);
    FOR_EACH (grower, storm->growers) {
        if (grower_maker(storm->replay, grower)->key.makes != MAKES_BLOCKS) {
            total.amount += grower->amount;
            total.rate.per_step += grower->rate.per_step;
            total.rate.per_second += grower->rate.per_second;
        }
    }
    return total;
}

double bytes_per_object(const struct growth *growth, const struct replay *replay,
                        struct rate rate) {
    size_t claims = 0;
    FOR_EACH (group, growth->groups)
        claims += grower_maker(group->replay, group->growers)->key.makes != MAKES_BLOCKS;
    FOR_EACH (storm, growth->storms)
        claims += growth_of_objects(storm).amount > 0;
    struct grower unexplained = growth_measure(replay, &replay->unexplained);
    if (claims > 1 || unexplained.trend.shape != TREND_GROWING)
        return NAN;
    return unexplained.rate.per_second / rate.per_second;
}

// The bytes by which makers have steadily shrunk over these windows.
static uint64_t decline(const struct replay *replay, uint32_t from, uint32_t to) {
    uint64_t total = 0;
    for (ptrdiff_t id = 0; id < hmlen(replay->makers.all); id++) {
        const struct maker *maker = &replay->makers.all[id];
        if (maker->key.makes != MAKES_BLOCKS || !maker->held.floors)
            continue;
        uint64_t floors[MAX_WINDOWS];
        series_floors(&maker->held, &replay->makers.windows, floors);
        uint32_t falls = 0;
        uint32_t rises = 0;
        for (uint32_t i = from; i < to; i++) {
            falls += floors[i + 1] < floors[i];
            rises += floors[i + 1] > floors[i];
        }
        if (falls * 4 >= to - from && rises * 4 <= falls && floors[to] < floors[from])
            total += floors[from] - floors[to];
    }
    return total;
}

// A bounded buffer that one line filled and another now refills. `declines` has each answer of
// decline() so far, plus 1, since thousands of groups may ask the same.
static bool is_handover(const struct group *group, uint64_t (*declines)[MAX_WINDOWS]) {
    const struct trend *trend = &group->growers[0].trend;
    if (grower_maker(group->replay, &group->growers[0])->key.makes != MAKES_BLOCKS)
        return false;
    double gain = 0;
    FOR_EACH (grower, group->growers)
        gain += (double)grower->trend.gain;
    uint64_t *known = &declines[trend->from_window][trend->last_window];
    *known = *known ?: decline(group->replay, trend->from_window, trend->last_window) + 1;
    double lost = (double)(*known - 1);
    return lost >= HANDOVER_SHARE * gain && gain >= HANDOVER_SHARE * lost;
}

// After the main loop, gathering results for a while is normal; it counts if it is never let go.
static bool is_new_in_phase(const struct replay *replay, const struct maker *maker,
                            const struct trend *trend) {
    return !replay->phase.first_work ||
           ((double)trend->top >= NEW_PEAK_FACTOR * (double)maker->peak_before_phase &&
            (maker->level >= trend->top || replay->failures.is_pending));
}

static bool is_torchs_stream(const struct replay *replay, const struct maker *maker) {
    return maker->key.makes == OBJECT_STREAM &&
           makes_torchs_streams(&replay->sites[maker->key.stack]);
}

// Weights that are being loaded add up, and so do the activations of a first pass.
static bool is_setting_up(const struct replay *replay, const struct maker *maker) {
    if (replay->phase.has_only_layers && maker->key.makes == MAKES_BLOCKS)
        return true;
    return maker->only_loads && !maker->was_abandoned &&
           replay->phase.marker.source != STEPS_OPTIMIZER;
}

static void keep_larger(struct aside *aside, const struct replay *replay, struct grower grower) {
    if (grower.amount > aside->grower.amount)
        *aside = (struct aside){replay, grower};
}

// A total is noisier than one maker, so it must rise in most windows, unless it is far too high.
static void note_total(struct rate *rate, const struct replay *replay, const struct series *series,
                       bool is_too_high) {
    struct grower total = growth_measure(replay, series);
    if (total.trend.shape == TREND_GROWING &&
        (is_too_high || total.trend.rises * 2 >= replay->makers.windows.count) &&
        !replay->phase.first_work && !replay->phase.has_only_layers)
        *rate = total.rate;
}

static void add_grower(const struct replay *replay, struct growth *growth, struct grower grower,
                       struct grower **others) {
    struct storm *storm = storm_of_maker(replay, growth->storms, grower.maker);
    if (storm)
        arrput(storm->growers, grower);
    else
        arrput(*others, grower);
}

static void note_samples(const struct replay *replay, struct growth *growth) {
    struct grower sampled = growth_measure(replay, &replay->sampled);
    if (sampled.trend.shape == TREND_GROWING && sampled.trend.rises >= LEAST_SAMPLED_RISES)
        keep_larger(&growth->sampled, replay, sampled);
    struct grower unexplained = growth_measure(replay, &replay->unexplained);
    if (unexplained.trend.shape == TREND_GROWING && unexplained.trend.rises >= LEAST_SAMPLED_RISES)
        growth->unexplained_rate = unexplained.rate;
}

void growth_find(const struct replay *replay, struct growth *growth) {
    growth->stopped_chain = storms_find(replay, &growth->storms) ?: growth->stopped_chain;
    stairs_find(replay, &growth->stairs);
    struct grower *growers = NULL;
    for (uint32_t id = 0; id < hmlenu(replay->makers.all); id++) {
        const struct maker *maker = &replay->makers.all[id];
        struct grower grower = growth_measure(replay, &maker->held);
        grower.maker = id;
        if (!is_new_in_phase(replay, maker, &grower.trend) || is_torchs_stream(replay, maker) ||
            is_setting_up(replay, maker) ||
            (grower_swells(replay, &grower) && grower.trend.rises < LEAST_SWELLINGS) ||
            (grower.amount && stairs_include(growth->stairs, replay, id)))
            continue;
        if (grower.trend.shape == TREND_GROWING)
            add_grower(replay, growth, grower, &growers);
        else if (grower.trend.shape != TREND_FLAT && maker->key.makes == MAKES_BLOCKS)
            keep_larger(grower.trend.shape == TREND_STOPPED ? &growth->stopped : &growth->unclear,
                        replay, grower);
    }
    struct group *groups = grouping_make(replay, growers);
    AUTO_FREE uint64_t(*declines)[MAX_WINDOWS] = zeroed_array(MAX_WINDOWS, sizeof *declines);
    FOR_EACH (group, groups) {
        if (is_handover(group, declines))
            arrfree(group->growers);
        else
            arrput(growth->groups, *group);
    }
    arrfree(groups);
    arrfree(growers);
    note_total(&growth->allocated_rate, replay, &replay->allocated, false);
    note_total(&growth->reserved_rate, replay, &replay->reserved,
               !replay->has_pool_samples &&
                   is_wasteful(replay->peak.reserved, replay->peak.allocated));
    note_samples(replay, growth);
    if (replay_has_steps(replay))
        growth->steps_judged += replay->makers.windows.steps;
}

void growth_deinit(struct growth *growth) {
    FOR_EACH (group, growth->groups)
        arrfree(group->growers);
    arrfree(growth->groups);
    FOR_EACH (storm, growth->storms)
        arrfree(storm->growers);
    arrfree(growth->storms);
    FOR_EACH (stairs, growth->stairs)
        arrfree(stairs->blocks);
    arrfree(growth->stairs);
}
