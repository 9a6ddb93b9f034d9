#include "analyzer/diagnose/growth/growth.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/growth/grouping.h"

// Growth that other sites' steady decline makes up for to this share is memory changing hands.
#define HANDOVER_SHARE 0.8
// After the main loop, a site must pass its old peak by this factor; else it is only doing what
// it did in each periodic evaluation.
#define NEW_PEAK_FACTOR 1.5

// Within one step, growth must come to this share of the peak; and unless the job died, of the run.
#define LEAST_SHARE 0.1
// One batch's tensor, of random size, can be larger a few times running.
#define LEAST_SWELLINGS 8
// Libraries' first handles make a few rises in what only NVML sees.
#define LEAST_SAMPLED_RISES 8

// With less work than this, three tensors in a row are a job that is setting up.
#define LEAST_WORK_FOR_FEW_RISES 20

// Every pool has a few segments that are mostly empty.
#define LEAST_WASTE_BYTES (128 * MIB)

bool is_wasteful(uint64_t peak_reserved, uint64_t peak_allocated) {
    return peak_reserved >= peak_allocated + MAX(peak_allocated, LEAST_WASTE_BYTES);
}

static struct rise growth_of_graphs(const struct recompilation *recompilation) {
    struct rise graphs = growth_measure(recompilation->loop, &recompilation->compiles->alive);
    return graphs.trend.shape == TREND_GROWING ? graphs : (struct rise){0};
}

bool graphs_pile_up(const struct recompilation *recompilation) {
    return growth_of_graphs(recompilation).trend.shape == TREND_GROWING;
}

struct rise growth_of_objects(const struct recompilation *recompilation) {
    struct rise total = growth_of_graphs(recompilation);
    FOR_EACH (rise, recompilation->rises) {
        if (rising_site(recompilation->loop, rise)->key.makes != MAKES_BLOCKS) {
            total.trend = rise->trend;
            total.amount += rise->amount;
            total.rate.per_step += rise->rate.per_step;
            total.rate.per_second += rise->rate.per_second;
        }
    }
    return total;
}

double bytes_per_object(const struct growth *growth, const struct loop *loop, struct rate rate,
                        uint64_t since_tick) {
    size_t claims = 0;
    FOR_EACH (group, growth->groups)
        claims += rising_site(group->loop, group->rises)->key.makes != MAKES_BLOCKS;
    FOR_EACH (recompilation, growth->recompilations)
        claims += growth_of_objects(recompilation).amount > 0;
    const struct series *series = &loop->run->outside;
    if (claims > 1 || growth_measure(loop, series).trend.shape != TREND_GROWING)
        return NAN;
    const struct level *first = NULL;
    const struct level *last = NULL;
    FOR_EACH (level, series->levels) {
        if (level->tick >= since_tick && level->tick <= loop->end_tick) {
            first = first ?: level;
            last = level;
        }
    }
    if (!first || last - first + 1 < LEAST_RISES || last->amount <= first->amount)
        return NAN;
    const struct step_start *progress = loop->run->progress;
    double steps = (double)(loop_step_at(loop, last->tick) - loop_step_at(loop, first->tick));
    double ns = (double)(time_at(progress, last->tick) - time_at(progress, first->tick));
    double objects =
        steps * rate.per_step > 0 ? steps * rate.per_step : ns * rate.per_second / NS_PER_SECOND;
    return objects > 0 ? (double)(last->amount - first->amount) / objects : NAN;
}

// The bytes by which sites have steadily shrunk over these windows of the run's work.
static uint64_t decline(const struct summary *run, uint32_t from, uint32_t to) {
    uint64_t ticks[MAX_WINDOWS + 1];
    for (uint32_t i = 0; i <= MAX_WINDOWS; i++)
        ticks[i] = start_of_step(run->progress, run->work * i / MAX_WINDOWS).tick;
    uint64_t total = 0;
    FOR_EACH (site, run->sites) {
        if (site->key.makes != MAKES_BLOCKS)
            continue;
        uint64_t floors[MAX_WINDOWS];
        series_floors(&site->held, ticks, MAX_WINDOWS + 1, floors);
        uint32_t falls = 0;
        uint32_t rises = 0;
        for (uint32_t i = from; i < to; i++) {
            falls += floors[i + 1] < floors[i];
            rises += floors[i + 1] > floors[i];
        }
        if (falls >= LEAST_RISES && rises * 4 <= falls && floors[to] < floors[from])
            total += floors[from] - floors[to];
    }
    return total;
}

// A bounded buffer that one line filled and another now refills. `declines` has each answer of
// decline() so far, plus 1, since thousands of groups may ask the same.
static bool is_handover(const struct group *group, uint64_t (*declines)[MAX_WINDOWS]) {
    const struct trend *trend = &group->rises[0].trend;
    if (rising_site(group->loop, &group->rises[0])->key.makes != MAKES_BLOCKS)
        return false;
    double gain = 0;
    FOR_EACH (rise, group->rises)
        gain += (double)(rise->trend.to.amount - rise->trend.from.amount);
    const struct summary *run = group->loop->run;
    uint32_t from =
        (uint32_t)(step_at(run->progress, trend->from.tick) * MAX_WINDOWS / (run->work + 1));
    uint32_t to =
        (uint32_t)(step_at(run->progress, trend->to.tick) * MAX_WINDOWS / (run->work + 1));
    uint64_t *known = &declines[from][to];
    *known = *known ?: decline(run, from, to) + 1;
    double lost = (double)(*known - 1);
    return lost >= HANDOVER_SHARE * gain && gain >= HANDOVER_SHARE * lost;
}

// After the main loop, gathering results for a while is normal; it counts if it is never let go.
static bool is_new_in_loop(const struct loop *loop, const struct site *site,
                           const struct trend *trend) {
    return !loop->first_work ||
           ((double)trend->last.amount >= NEW_PEAK_FACTOR * (double)site->peak_before_tail &&
            (series_at(&site->held, loop->end_tick).amount >= trend->last.amount ||
             loop->run->failures.is_pending));
}

static bool is_torchs_stream(const struct loop *loop, const struct site *site) {
    return site->key.makes == OBJECT_STREAM &&
           makes_torch_streams(&loop->run->stacks[site->key.stack]);
}

// Weights that are being loaded add up. So do the activations, gradients and optimizer state of a
// first pass, and a few results at the very end.
static bool is_first_time(const struct loop *loop, const struct site *site,
                          const struct rise *rise) {
    const struct summary *run = loop->run;
    const struct stack_info *info = &run->stacks[site->key.shown_stack];
    bool is_one_pass = site->passes && site->passes < LEAST_RISES;
    if (site->was_abandoned)
        return false;
    // Growth did not make a request fail that is larger than all that was ever alive.
    bool may_have_killed =
        run->failures.is_pending && run->failures.last.bytes <= run->peak.allocated;
    if (run->work < LEAST_WORK_FOR_FEW_RISES && rise->trend.rises <= LEAST_RISES &&
        loop->source != STEPS_RANGE && !may_have_killed)
        return true;
    if (info->server_pool && loop->source != STEPS_OPTIMIZER && loop->source != STEPS_RANGE)
        return true;
    // A pool of pinned memory keeps a block for each size, and for each transfer under way.
    if (is_pinned(site->key.origin) && rise->trend.rises < LEAST_SWELLINGS &&
        !run->host.refused_bytes)
        return true;
    // It was over before the job's model first ran.
    if (rise->trend.last.tick < run->first_layer_tick &&
        series_at(&site->held, run->first_layer_tick).amount >= series_last(&site->held))
        return true;
    if ((site->only_loads && loop->source != STEPS_OPTIMIZER) ||
        (loop->has_only_layers && site->key.makes == MAKES_BLOCKS))
        return true;
    if (rise->steps > 1)
        return false;
    bool is_small = site->key.makes != MAKES_BLOCKS ||
                    (double)rise->amount < LEAST_SHARE * (double)run->peak.allocated;
    // A framework starts with a handful of streams.
    is_one_pass |= site->key.makes != MAKES_BLOCKS && rise->amount < LEAST_SWELLINGS;
    return is_one_pass || (is_small && loop_has_steps(loop)) || info->in_loading ||
           info->in_optimizer || info->in_autograd ||
           (!run->failures.is_pending &&
            (double)(rise->trend.last.at - rise->trend.first.at) < LEAST_SHARE * (double)run->work);
}

static void keep_larger(struct remark *remark, const struct loop *loop, struct rise rise) {
    if (rise.amount > remark->rise.amount)
        *remark = (struct remark){loop, rise};
}

// A total is noisier than one site, so it must rise in most windows, unless it is far too high.
static void note_total(struct rate *rate, const struct loop *loop, const struct series *series,
                       bool is_too_high) {
    struct rise total = growth_measure(loop, series);
    // Batches of random lengths, and each evaluation, set a record now and then.
    bool is_steady = total.trend.rises >= LEAST_SWELLINGS &&
                     4 * total.trend.pause <= total.trend.last.at - total.trend.first.at;
    if (total.trend.shape == TREND_GROWING && (total.steps > 1 || !loop_has_steps(loop)) &&
        (is_too_high ? is_steady : total.trend.rises * 2 >= MIN(loop->steps, MAX_WINDOWS)) &&
        !loop->first_work && !loop->has_only_layers)
        *rate = total.rate;
}

static void add_rise(const struct loop *loop, struct growth *growth, struct rise rise,
                     struct rise **others) {
    struct recompilation *recompilation =
        recompilation_of_site(loop, growth->recompilations, rise.site);
    if (recompilation)
        arrput(recompilation->rises, rise);
    else
        arrput(*others, rise);
}

static bool keeps_rising(const struct loop *loop, const struct rise *samples) {
    return samples->trend.shape == TREND_GROWING && samples->trend.rises >= LEAST_SAMPLED_RISES &&
           (samples->steps > 1 || !loop_has_steps(loop));
}

static void note_samples(const struct loop *loop, struct growth *growth) {
    struct rise unexplained = growth_measure(loop, &loop->run->unexplained);
    if (keeps_rising(loop, &unexplained))
        growth->unexplained_rate = unexplained.rate;
}

void growth_find(const struct loop *loop, struct growth *growth) {
    growth->stopped_compiles =
        recompilations_find(loop, &growth->recompilations) ?: growth->stopped_compiles;
    new_segments_find(loop, &growth->segments);
    struct rise *rises = NULL;
    for (uint32_t id = 0; id < arrlenu(loop->run->sites); id++) {
        const struct site *site = &loop->run->sites[id];
        struct rise rise = growth_measure(loop, &site->held);
        rise.site = id;
        if (!is_new_in_loop(loop, site, &rise.trend) || is_torchs_stream(loop, site) ||
            is_first_time(loop, site, &rise) ||
            (rise.last.count && rise.last.count < rise.trend.rises &&
             rise.trend.rises < LEAST_SWELLINGS) ||
            (rise.amount && new_segments_include(growth->segments, loop, id)))
            continue;
        if (rise.trend.shape == TREND_GROWING)
            add_rise(loop, growth, rise, &rises);
        else if (rise.trend.shape != TREND_FLAT && site->key.makes == MAKES_BLOCKS &&
                 !is_pinned(site->key.origin))
            keep_larger(rise.trend.shape == TREND_STOPPED ? &growth->stopped : &growth->unclear,
                        loop, rise);
    }
    struct group *groups = grouping_make(loop, rises);
    AUTO_FREE uint64_t(*declines)[MAX_WINDOWS] = zeroed_array(MAX_WINDOWS, sizeof *declines);
    FOR_EACH (group, groups) {
        if (is_handover(group, declines))
            arrfree(group->rises);
        else
            arrput(growth->groups, *group);
    }
    arrfree(groups);
    arrfree(rises);
    note_total(&growth->allocated_rate, loop, &loop->run->allocated, false);
    if (is_wasteful(loop->run->peak.reserved, loop->run->peak.allocated))
        note_total(&growth->reserved_rate, loop, &loop->run->reserved, true);
    note_samples(loop, growth);
    if (loop_has_steps(loop))
        growth->steps_judged += loop->steps;
}

void growth_deinit(struct growth *growth) {
    FOR_EACH (group, growth->groups)
        arrfree(group->rises);
    arrfree(growth->groups);
    FOR_EACH (recompilation, growth->recompilations)
        arrfree(recompilation->rises);
    arrfree(growth->recompilations);
    FOR_EACH (segments, growth->segments)
        arrfree(segments->blocks);
    arrfree(growth->segments);
}
