#include "analyzer/diagnose/growth/rise.h"

// Growth in an unnamed loop is over if the job then does this share of its work elsewhere: that
// loop was loading or warming up. Growth in a training loop always counts.
#define TAIL_THAT_SUPERSEDES (1.0 / 3)

// Had each rise been a new block, there would be at least as many blocks as rises.
bool rise_swells(const struct rise *rise) {
    return rise->last.count && rise->last.count * 2 <= rise->trend.rises &&
           rise->last.amount * 2 >= rise->trend.last.amount;
}

// A step counts too, since a job's work is not always seen.
static uint64_t progress_at(const struct summary *run, uint64_t tick) {
    return step_at(run->progress, tick) + (uint64_t)MAX(known_step_at(run, tick), 0);
}

static struct trend trend_until(const struct summary *run, const struct series *series,
                                uint64_t end_tick, bool has_died) {
    struct trend_point *points = NULL;
    FOR_EACH (level, series->levels)
        if (level->tick <= end_tick)
            arrput(points, ((struct trend_point){progress_at(run, level->tick), level->tick,
                                                 level->amount}));
    uint64_t end = progress_at(run, end_tick);
    double brief = (double)series->brief_ticks * (double)end / (double)MAX(end_tick, 1);
    struct trend trend =
        trend_of((struct trend_input){points, arrlenu(points), end, (uint64_t)brief, has_died});
    arrfree(points);
    return trend;
}

static uint64_t least_from(const struct series *series, uint64_t tick, uint64_t end_tick) {
    uint64_t floor;
    series_floors(series, (const uint64_t[]){tick, end_tick + 1}, 2, &floor);
    return floor;
}

// Between the starts of the steps that follow two rises, so that each step counts whole.
static struct rate rate_of(const struct loop *loop, const struct series *series,
                           const struct trend *trend, uint64_t end_tick) {
    const struct step_start *progress = loop->run->progress;
    double gain = (double)(trend->to.amount - trend->from.amount);
    double steps =
        (double)(loop_step_at(loop, trend->to.tick) - loop_step_at(loop, trend->from.tick));
    double ns =
        (double)time_at(progress, trend->to.tick) - (double)time_at(progress, trend->from.tick);
    uint64_t first = loop_step_at(loop, trend->from.tick) + 1;
    uint64_t last = loop_step_at(loop, trend->to.tick) + 1;
    last = last < loop->steps ? last : loop_step_at(loop, trend->before_to.tick) + 1;
    last = MIN(last, loop->steps - 1);
    // The first two steps may do most of the work, as when they compile.
    first = first < 3 && last > 3 ? 3 : first;
    if (loop_has_steps(loop) && first < last && last < loop->steps) {
        struct step_start from = start_of_step(loop->starts, first);
        struct step_start to = start_of_step(loop->starts, last);
        uint64_t before = least_from(series, from.tick, end_tick);
        uint64_t after = least_from(series, to.tick, end_tick);
        if (after > before) {
            gain = (double)(after - before);
            steps = (double)(last - first);
            ns = (double)to.time_ns - (double)from.time_ns;
        }
    }
    return (struct rate){loop_has_steps(loop) && steps > 0 ? gain / steps : NAN,
                         ns > 0 ? gain * NS_PER_SECOND / ns : NAN};
}

static bool main_loop_counts(const struct summary *run) {
    enum step_source source = run->loops->source;
    if (run->loop_count == 1 || source == STEPS_RANGE || source == STEPS_OPTIMIZER)
        return loop_has_steps(run->loops);
    return (double)(run->work - run->loops->end_work) < TAIL_THAT_SUPERSEDES * (double)run->work;
}

struct rise growth_measure(const struct loop *loop, const struct series *series) {
    const struct summary *run = loop->run;
    uint64_t end_tick = last_loop(run)->end_tick;
    if (!series->levels)
        return (struct rise){0};
    struct trend trend = trend_until(run, series, end_tick, run->failures.is_pending);
    if (trend.shape != TREND_GROWING && main_loop_counts(run)) {
        uint64_t last_step_tick = start_of_step(run->loops->starts, run->loops->steps).tick;
        struct trend in_loop = trend_until(run, series, last_step_tick, false);
        if (in_loop.shape == TREND_GROWING) {
            trend = in_loop;
            end_tick = last_step_tick;
        }
    }
    struct rise rise = {.last = series_at(series, MAX(end_tick, loop->end_tick))};
    bool is_in_tail = run->loop_count > 1 && trend.first.tick >= run->loops->end_tick;
    if (trend.shape == TREND_FLAT || is_in_tail != (loop != run->loops))
        return rise;
    rise.trend = trend;
    rise.rate = rate_of(loop, series, &trend, end_tick);
    rise.steps = loop_has_steps(loop)
                     ? loop_step_at(loop, trend.last.tick) - loop_step_at(loop, trend.first.tick)
                     : 0;
    if (rise.steps > 1)
        rise.trend.rises = (uint32_t)MIN(trend.rises, rise.steps + 1);
    // What was there before the first rise is the leak's own, if a rise or two would account for
    // it.
    uint64_t usual_rise = (trend.last.amount - trend.first.amount) / (rise.trend.rises - 1);
    uint64_t baseline = least_from(
        series, loop->starts ? MAX(loop->starts->tick, trend.first.tick - 1) : 0, end_tick);
    rise.amount = MAX(trend.last.amount, rise.last.amount) -
                  (baseline <= 2 * usual_rise ? 0 : MIN(baseline, trend.last.amount));
    return rise;
}
