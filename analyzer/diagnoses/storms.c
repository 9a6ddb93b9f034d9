#include "analyzer/diagnoses/storms.h"

#include <math.h>

#include "analyzer/support/containers.h"

// With less work than this since a chain began, time is the better measure of progress.
#define LEAST_PROGRESS 10
// A cache that fills at random makes fewer than this share of its compiles in the second half.
#define LATE_SHARE 0.2
// Compiling has stopped after a calm of this many of its usual pauses, and this share of the run.
#define CALM_PAUSES 3
#define CALM_SHARE 0.1
// By time alone, a job's last chores look like a calm. This many compiles that took longer than
// the calm were no warm-up.
#define MANY_COMPILES 16
// One eager pass through a network compiles each small operation once a layer. The whole network
// takes at least this many times as long to compile.
#define MOST_LAYERS 100
#define FAR_LARGER 10
// Any job's first compile is a few times slower than the rest, but not this slow.
#define LARGER 4
#define LARGE_SECONDS 1.0
// A maker is a chain's if this share of what it keeps was made during or after those compiles,
#define TIED_SHARE 0.9
// and "after" means something only if this share of the steps, or less, follow a compile.
#define MOST_STEPS_IN_WAKE 0.6

struct axis {
    bool is_time;
    double start;
    double end;
};

static double position_on(struct axis axis, const struct checkpoint *point) {
    return (double)(axis.is_time ? point->idle_ns : point->progress);
}

static struct axis choose_axis(const struct replay *replay, const struct chain *chain) {
    const struct compiles *compiles = &replay->compiles;
    uint64_t progress = replay->work + compiles->log_lines;
    if (progress >= chain->checkpoints->progress + LEAST_PROGRESS)
        return (struct axis){false, (double)replay->phase.first_work,
                             (double)MIN(progress, replay->phase.end_work)};
    uint64_t end_ns = MAX(compiles->script_end_ns ?: replay->duration_ns, chain->last.time_ns);
    return (struct axis){true, 0, (double)(end_ns - MIN(end_ns, compiles->busy_ns))};
}

// The last checkpoint up to this position, or one with a count of 0.
static struct checkpoint checkpoint_at(const struct chain *chain, struct axis axis,
                                       double position) {
    if (position_on(axis, &chain->last) <= position)
        return chain->last;
    struct checkpoint found = {0};
    FOR_EACH (point, chain->checkpoints)
        if (position_on(axis, point) <= position)
            found = *point;
    return found;
}

static bool keeps_coming(const struct chain *chain, struct axis axis) {
    axis.start = fmax(axis.start, position_on(axis, chain->checkpoints));
    double length = axis.end - axis.start;
    double before = (double)checkpoint_at(chain, axis, axis.start - 1).count;
    double by_middle = (double)checkpoint_at(chain, axis, axis.start + length / 2).count;
    struct checkpoint last = checkpoint_at(chain, axis, axis.end + axis.is_time * length);
    double count = (double)last.count - before;
    double late = (double)last.count - by_middle;
    double calm = axis.end - position_on(axis, &last);
    // A log with nothing but compiles in it cannot show that they stopped.
    if (length <= 0)
        return axis.is_time;
    return count >= LEAST_COMPILES && late >= fmax(2, LATE_SHARE * count) &&
           calm <= fmax(CALM_PAUSES * length / count, CALM_SHARE * length);
}

static bool filled_the_run(const struct chain *chain, struct axis axis) {
    double busy_ns = (double)chain->last.time_ns - (double)chain->checkpoints->time_ns;
    return axis.is_time && chain->last.count >= MANY_COMPILES &&
           axis.end - (double)chain->last.idle_ns < busy_ns;
}

static double seconds_each(const struct chain *chain) {
    return (double)chain->duration_ns / NS_PER_SECOND / (double)chain->last.count;
}

// With no steps to go by, other graphs are the clue to where the job's loop is: a far larger one
// that settled, or in a log, which ends with its last compile, any that comes later.
static bool is_beside_the_loop(const struct replay *replay, const struct chain *chain) {
    bool is_short_log =
        trace_run_value(replay->trace, RUN_LOG) && chain->last.count < MANY_COMPILES;
    for (ptrdiff_t i = 0; i < hmlen(replay->compiles.chains); i++) {
        const struct chain *other = &replay->compiles.chains[i];
        if (!other->checkpoints)
            continue;
        if (is_short_log && other->checkpoints->time_ns > chain->last.time_ns)
            return true;
        if (other->last.count < LEAST_COMPILES && chain->last.count < MOST_LAYERS &&
            seconds_each(other) >
                (seconds_each(other) > LARGE_SECONDS ? LARGER : FAR_LARGER) * seconds_each(chain))
            return true;
    }
    return false;
}

// However much work it took, what is over by the end of the first step was set-up.
static bool was_set_up(const struct replay *replay, const struct chain *chain, struct axis axis) {
    if (axis.is_time)
        return is_beside_the_loop(replay, chain);
    return chain->last.step <= 1 && replay_has_steps(replay) && !replay->phase.first_work &&
           replay->makers.windows.steps >= LEAST_COMPILES;
}

static enum cause commonest_cause(const struct chain *chain) {
    enum cause best = CAUSE_UNKNOWN;
    for (enum cause cause = best; cause < CAUSE_LIMIT; cause++)
        if (chain->votes[cause] > (best == CAUSE_UNKNOWN ? 0 : chain->votes[best]))
            best = cause;
    return best;
}

// Lazy loading brings in many nameless libraries from one line, and what another engine compiles
// has to be loaded.
static bool is_ordinary_loading(const struct compiles *compiles, const struct chain *chain) {
    if (chain->key.engine != ENGINE_MODULE && chain->key.engine != ENGINE_JIT)
        return false;
    for (ptrdiff_t i = 0; i < hmlen(compiles->chains); i++) {
        const struct chain *other = &compiles->chains[i];
        if (other->key.frame == chain->key.frame && other->key.engine > ENGINE_JIT &&
            other->last.count >= LEAST_COMPILES)
            return true;
    }
    return !chain->name;
}

static bool is_listed(const struct storm *storms, const struct chain *chain) {
    FOR_EACH (storm, storms)
        if (memcmp(&storm->chain->key, &chain->key, sizeof chain->key) == 0)
            return true;
    return false;
}

const struct chain *storms_find(const struct replay *replay, struct storm **storms) {
    const struct chain *stopped = NULL;
    for (ptrdiff_t i = 0; i < hmlen(replay->compiles.chains); i++) {
        const struct chain *chain = &replay->compiles.chains[i];
        if (chain->last.count < (chain->was_refused ? 1 : LEAST_COMPILES) ||
            is_listed(*storms, chain) || is_ordinary_loading(&replay->compiles, chain))
            continue;
        struct axis axis = choose_axis(replay, chain);
        bool is_coming = !chain->was_refused && !was_set_up(replay, chain, axis) &&
                         (keeps_coming(chain, axis) || filled_the_run(chain, axis));
        if (is_coming || chain->was_refused)
            arrput(*storms,
                   ((struct storm){replay, chain, commonest_cause(chain), is_coming, NULL}));
        else if (chain->key.engine != ENGINE_MODULE &&
                 (!stopped || chain->last.count > stopped->last.count))
            stopped = chain;
    }
    return stopped;
}

bool engine_keeps_pool_memory(enum engine engine) {
    return engine == ENGINE_MINDSPORE || engine == ENGINE_MEGENGINE || engine == ENGINE_PADDLE;
}

// A compiled function's output is made on the same line as its compile. If every step compiles,
// a list of outputs grows just as the graphs' own memory would, so that is not enough.
static bool wake_counts(const struct storm *storm, const struct maker *maker) {
    double steps_in_wake = 2 * (double)storm->chain->last.count;
    return maker->key.makes == OBJECT_MODULE ||
           steps_in_wake <= MOST_STEPS_IN_WAKE * (double)storm->replay->makers.windows.steps ||
           (storm->cause == CAUSE_REBUILT && engine_keeps_pool_memory(storm->chain->key.engine));
}

struct storm *storm_of_maker(const struct replay *replay, struct storm *storms, uint32_t maker) {
    const struct compiles *compiles = &replay->compiles;
    struct tie *ties = compiles->ties;
    FOR_EACH (storm, storms) {
        // Modules that are only loaded again and again are library state.
        if (!ties || storm->replay != replay || storm->chain->key.engine == ENGINE_MODULE)
            continue;
        struct tie_key key = {maker, (uint32_t)(storm->chain - compiles->chains)};
        const struct tie *tie = hmgetp_null(ties, key);
        if (!tie)
            continue;
        uint64_t tied =
            tie->during + (wake_counts(storm, &replay->makers.all[maker]) ? tie->in_wake : 0);
        if ((double)tied >= TIED_SHARE * (double)compiles->survivors[maker])
            return storm;
    }
    return NULL;
}
