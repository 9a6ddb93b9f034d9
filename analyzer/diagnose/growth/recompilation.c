#include "analyzer/diagnose/growth/recompilation.h"

#include <math.h>

#include "analyzer/base/containers.h"

// With less work than this since the compiles began, time is the better measure of progress.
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
// A site is a group's if this share of what it keeps was made during or after those compiles,
#define TIED_SHARE 0.9
// and "after" means something only if this share of the steps, or less, follow a compile.
#define MOST_STEPS_AFTER 0.6

struct axis {
    bool is_time;
    double start;
    double end;
};

static double position_on(struct axis axis, const struct checkpoint *point) {
    return (double)(axis.is_time ? point->idle_ns : point->progress);
}

static struct axis choose_axis(const struct loop *loop, const struct compile_group *compiles) {
    const struct compiles *all = &loop->run->compiles;
    uint64_t progress = loop->run->work + all->log_lines;
    if (progress >= compiles->checkpoints->progress + LEAST_PROGRESS)
        return (struct axis){false, (double)loop->first_work,
                             (double)MIN(progress, loop->end_work)};
    uint64_t end_ns = MAX(all->script_end_ns ?: loop->run->duration_ns, compiles->last.time_ns);
    return (struct axis){true, 0, (double)(end_ns - MIN(end_ns, all->busy_ns))};
}

// The last checkpoint up to this position, or one with a count of 0.
static struct checkpoint checkpoint_at(const struct compile_group *compiles, struct axis axis,
                                       double position) {
    if (position_on(axis, &compiles->last) <= position)
        return compiles->last;
    struct checkpoint found = {0};
    FOR_EACH (point, compiles->checkpoints)
        if (position_on(axis, point) <= position)
            found = *point;
    return found;
}

static bool keeps_coming(const struct compile_group *compiles, struct axis axis) {
    axis.start = fmax(axis.start, position_on(axis, compiles->checkpoints));
    double length = axis.end - axis.start;
    double before = (double)checkpoint_at(compiles, axis, axis.start - 1).count;
    double by_middle = (double)checkpoint_at(compiles, axis, axis.start + length / 2).count;
    struct checkpoint last = checkpoint_at(compiles, axis, axis.end + axis.is_time * length);
    double count = (double)last.count - before;
    double late = (double)last.count - by_middle;
    double calm = axis.end - position_on(axis, &last);
    // A log with nothing but compiles in it cannot show that they stopped.
    if (length <= 0)
        return axis.is_time;
    return count >= LEAST_COMPILES && late >= fmax(2, LATE_SHARE * count) &&
           calm <= fmax(CALM_PAUSES * length / count, CALM_SHARE * length);
}

static bool filled_the_run(const struct compile_group *compiles, struct axis axis) {
    double busy_ns = (double)compiles->last.time_ns - (double)compiles->checkpoints->time_ns;
    return axis.is_time && compiles->last.count >= MANY_COMPILES &&
           axis.end - (double)compiles->last.idle_ns < busy_ns;
}

static double seconds_each(const struct compile_group *compiles) {
    return (double)compiles->duration_ns / NS_PER_SECOND / (double)compiles->last.count;
}

// With no steps to go by, other graphs are the clue to where the job's loop is: a far larger one
// that settled, or in a log, which ends with its last compile, any that comes later.
static bool is_beside_the_loop(const struct loop *loop, const struct compile_group *compiles) {
    bool is_short_log =
        trace_run_value(loop->run->trace, RUN_LOG) && compiles->last.count < MANY_COMPILES;
    for (ptrdiff_t i = 0; i < arrlen(loop->run->compiles.groups); i++) {
        const struct compile_group *other = &loop->run->compiles.groups[i];
        if (!other->checkpoints)
            continue;
        if (is_short_log && other->checkpoints->time_ns > compiles->last.time_ns)
            return true;
        if (other->last.count < LEAST_COMPILES && compiles->last.count < MOST_LAYERS &&
            seconds_each(other) > (seconds_each(other) > LARGE_SECONDS ? LARGER : FAR_LARGER) *
                                      seconds_each(compiles))
            return true;
    }
    return false;
}

// However much work it took, what is over by the end of the first step was set-up.
static bool was_set_up(const struct loop *loop, const struct compile_group *compiles,
                       struct axis axis) {
    if (axis.is_time)
        return is_beside_the_loop(loop, compiles);
    return loop_step_at(loop, compiles->last.tick) <= 1 && loop_has_steps(loop) &&
           !loop->first_work && loop->steps >= LEAST_COMPILES;
}

static enum cause commonest_cause(const struct compile_group *compiles) {
    enum cause best = CAUSE_UNKNOWN;
    for (enum cause cause = best; cause < CAUSE_LIMIT; cause++)
        if (compiles->votes[cause] > (best == CAUSE_UNKNOWN ? 0 : compiles->votes[best]))
            best = cause;
    return best;
}

// Lazy loading brings in many nameless libraries from one line, and what another engine compiles
// has to be loaded.
static bool is_ordinary_loading(const struct compiles *all, const struct compile_group *compiles) {
    if (compiles->key.engine != ENGINE_MODULE && compiles->key.engine != ENGINE_JIT)
        return false;
    for (ptrdiff_t i = 0; i < arrlen(all->groups); i++) {
        const struct compile_group *other = &all->groups[i];
        if (other->key.frame == compiles->key.frame && other->key.engine > ENGINE_JIT &&
            other->last.count >= LEAST_COMPILES)
            return true;
    }
    return !compiles->name;
}

static bool is_listed(const struct recompilation *recompilations,
                      const struct compile_group *compiles) {
    FOR_EACH (recompilation, recompilations)
        if (memcmp(&recompilation->compiles->key, &compiles->key, sizeof compiles->key) == 0)
            return true;
    return false;
}

const struct compile_group *recompilations_find(const struct loop *loop,
                                                struct recompilation **recompilations) {
    const struct compile_group *stopped = NULL;
    for (ptrdiff_t i = 0; i < arrlen(loop->run->compiles.groups); i++) {
        const struct compile_group *compiles = &loop->run->compiles.groups[i];
        if (compiles->last.count < (compiles->was_refused ? 1 : LEAST_COMPILES) ||
            is_listed(*recompilations, compiles) ||
            loop->run->stacks[compiles->stack].server_pool ||
            is_ordinary_loading(&loop->run->compiles, compiles))
            continue;
        struct axis axis = choose_axis(loop, compiles);
        // A replay is one event, however much it does, so the replays may seem a short end.
        uint64_t replays = loop->run->counts.of_kind[EVENT_GRAPH_LAUNCH] - compiles->graph_launches;
        bool has_gone_on = compiles->key.engine == ENGINE_CUDA_GRAPH &&
                           replays > MAX(compiles->graph_launches, compiles->last.count);
        bool is_coming = !compiles->was_refused && !has_gone_on &&
                         !was_set_up(loop, compiles, axis) &&
                         (keeps_coming(compiles, axis) || filled_the_run(compiles, axis));
        if (is_coming || compiles->was_refused)
            arrput(*recompilations,
                   ((struct recompilation){loop, compiles, commonest_cause(compiles), is_coming,
                                           NULL}));
        else if (compiles->key.engine != ENGINE_MODULE &&
                 (!stopped || compiles->last.count > stopped->last.count))
            stopped = compiles;
    }
    return stopped;
}

// Scans have looked, and at most the latest of its blocks has a variable.
static bool has_no_holder(const struct summary *run, const struct site *site) {
    uint64_t held = 0;
    FOR_EACH (holder, site->holders)
        held = MAX(held, holder->most.bytes);
    return trace_run_value(run->trace, RUN_HOLDERS) && site->key.origin == ORIGIN_OTHER_POOL &&
           2 * held < site->most_at_scan;
}

// A compiled function's output is made on the same line as its compile. If every step compiles,
// a list of outputs grows just as the graphs' own memory would, so that is not enough.
static bool counts_what_comes_after(const struct recompilation *recompilation,
                                    const struct site *site) {
    double steps_after = 2 * (double)recompilation->compiles->last.count;
    return site->key.makes == OBJECT_MODULE || has_no_holder(recompilation->loop->run, site) ||
           steps_after <= MOST_STEPS_AFTER * (double)recompilation->loop->steps ||
           (recompilation->cause == CAUSE_REBUILT &&
            framework_of(recompilation->compiles->key.engine)->keeps_graphs_in_pool);
}

// The weights of a network that is rebuilt are made before its compile, whose cache then keeps
// them.
static bool is_kept_by_compiler(const struct recompilation *recompilation,
                                const struct site *site) {
    const char *package = framework_of(recompilation->compiles->key.engine)->key;
    FOR_EACH (holder, site->holders) {
        const char *path = recompilation->loop->run->trace->strings[holder->key.path];
        if (recompilation->cause == CAUSE_REBUILT && package && starts_with(path, package) &&
            path[strlen(package)] == '.' && 2 * holder->most.bytes > site->most_at_scan)
            return true;
    }
    return false;
}

struct recompilation *recompilation_of_site(const struct loop *loop,
                                            struct recompilation *recompilations, uint32_t site) {
    const struct site *made = &loop->run->sites[site];
    FOR_EACH (each, recompilations) {
        // Modules that are only loaded again and again are library state.
        if (each->loop != loop || each->compiles->key.engine == ENGINE_MODULE)
            continue;
        // What a line compiles, it has to load.
        uint32_t line =
            loop->run->trace->stacks[loop->run->stacks[made->key.shown_stack].own].frame;
        if ((made->key.makes == OBJECT_MODULE && line && line == each->compiles->key.frame) ||
            is_kept_by_compiler(each, made))
            return each;
        FOR_EACH (tally, made->survivors.compiles) {
            uint64_t tied =
                tally->during + (counts_what_comes_after(each, made) ? tally->after : 0);
            if (&loop->run->compiles.groups[tally->group] == each->compiles &&
                (double)tied >= TIED_SHARE * (double)made->survivors.count)
                return each;
        }
    }
    return NULL;
}
