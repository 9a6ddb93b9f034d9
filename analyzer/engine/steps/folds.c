#include "analyzer/engine/steps/folds.h"

#include <math.h>

// A site can stand for the steps if this share of them had as many of it as the step before.
#define LEAST_REGULAR_SHARE 0.75

struct site_rhythm {
    uint64_t key;
    uint64_t in_step;
    uint64_t per_step; // in the last whole step that had any
    uint64_t regular_steps;
    uint64_t in_line; // the same site's key BY_LINE
    size_t place;     // among the sites of that step, in order of first coming
};

struct count_in_fold {
    uint64_t key;
    uint64_t value;
};

void folds_forget_steps(struct folds *folds) {
    hmfree(folds->rhythms);
    arrfree(folds->seen_in_step);
    folds->whole_steps = folds->work_in_whole_steps = 0;
    folds->starts_since_fold = 0;
}

void folds_deinit(struct folds *folds) {
    folds_forget_steps(folds);
    FOR_EACH (fold, folds->all)
        hmfree(fold->counts);
    arrfree(folds->all);
    arrfree(folds->calls);
}

// A site is counted twice: by its whole stack, and by the calls from the user's line on, which two
// loops that call one function have in common. A key's lowest bit says which.
enum {
    BY_STACK,
    BY_LINE,
    WAYS
};

static uint64_t calls_from_users_line(struct folds *folds, uint32_t stack) {
    const struct stack *stacks = folds->run->trace->stacks;
    EXTEND(folds->calls, (size_t)stack + 1);
    if (!folds->calls[stack]) {
        uint32_t caller = stacks[folds->run->stacks[stack].own].parent;
        uint64_t hash = 1;
        for (uint32_t at = stack; at && at != caller; at = stacks[at].parent)
            hash = hash_with(hash, stacks[at].frame);
        folds->calls[stack] = hash;
    }
    return folds->calls[stack];
}

static uint64_t site_key(struct folds *folds, uint64_t kind, const struct event *event, int way) {
    uint64_t place =
        way == BY_STACK ? event->stack : calls_from_users_line(folds, (uint32_t)event->stack);
    return hash_with(hash_with(kind, place), kind == EVENT_LAUNCH ? event->name : 0) * WAYS + way;
}

// A fold that ends inside a step may make the rest of that look like a step.
void folds_start_step(struct folds *folds) {
    bool was_whole = ++folds->starts_since_fold > 2;
    FOR_EACH (index, folds->seen_in_step) {
        struct site_rhythm *rhythm = &folds->rhythms[*index];
        if (was_whole) {
            rhythm->regular_steps += rhythm->in_step == rhythm->per_step;
            rhythm->per_step = rhythm->in_step;
            rhythm->place = (size_t)(index - folds->seen_in_step);
            folds->work_in_whole_steps += rhythm->key % WAYS == BY_STACK ? rhythm->in_step : 0;
        }
        rhythm->in_step = 0;
    }
    CLEAR(folds->seen_in_step);
    folds->whole_steps += was_whole;
}

void folds_add_whole(struct folds *folds, const struct event *event) {
    for (int way = 0; way < WAYS && is_work(event); way++) {
        uint64_t key = site_key(folds, event->kind, event, way);
        struct site_rhythm *rhythm = ROW_OF(folds->rhythms, key);
        if (rhythm->in_step++)
            continue;
        rhythm->in_line = site_key(folds, event->kind, event, BY_LINE);
        arrput(folds->seen_in_step, rhythm - folds->rhythms);
    }
}

void folds_add_folded(struct folds *folds, const struct event *event, const struct position *now,
                      const struct candidate *leader) {
    if (!folds->is_inside) {
        folds->starts_since_fold = 0;
        arrput(folds->all, ((struct fold){.first_work = now->work,
                                          .first_tick = now->tick,
                                          .first_ns = event->time_ns,
                                          .leader = leader,
                                          .steps_before = leader ? leader->count : 0}));
    }
    folds->is_inside = event->kind != EVENT_FOLD_END;
    struct fold *fold = &arrlast(folds->all);
    fold->work += work_in(event);
    folds->work += work_in(event);
    fold->last_ns = MAX(fold->first_ns, event->time_ns);
    bool is_sum = event->kind == EVENT_FOLD_SITE;
    fold->last_tick = is_sum || !folds->is_inside ? MAX(fold->last_tick, fold->first_tick)
                                                  : now->tick + work_in(event);
    for (int way = 0; way < WAYS && (is_sum || is_work(event)); way++) {
        uint64_t key = site_key(folds, is_sum ? event->handle : event->kind, event, way);
        ROW_OF(fold->counts, key)->value += is_sum ? event->count : 1;
    }
}

// Of equals, the one nearest to the step's start. That is what marks the steps, so an earlier loop
// has it too, and it falls on the same side of a fold's edge.
static const struct site_rhythm *most_regular(const struct folds *folds) {
    const struct site_rhythm *best = NULL;
    for (ptrdiff_t i = 0; i < hmlen(folds->rhythms); i++) {
        const struct site_rhythm *each = &folds->rhythms[i];
        if (each->key % WAYS != BY_STACK || !each->regular_steps ||
            (double)each->regular_steps + 1 < LEAST_REGULAR_SHARE * (double)folds->whole_steps)
            continue;
        if (!best || (ORDER(best->regular_steps, each->regular_steps)
                          ?: ORDER(each->place, best->place)) < 0)
            best = each;
    }
    return best;
}

// A fold's steps are evenly spread over it, and each begins in the middle of its share.
static void add_fold(struct step_start **starts, const struct fold *fold, uint64_t before,
                     uint64_t steps) {
    const uint64_t ends[] = {1, steps};
    for (size_t i = 0; i < MIN(steps, COUNT_OF(ends)); i++) {
        double share = ((double)ends[i] - 0.5) / (double)steps;
        arrput(
            *starts,
            ((struct step_start){
                before + ends[i],
                fold->first_tick + (uint64_t)(share * (double)(fold->last_tick - fold->first_tick)),
                fold->first_ns + (uint64_t)(share * (double)(fold->last_ns - fold->first_ns))}));
    }
}

// With no site that is regular, a step is taken to be as much work as it was elsewhere.
static double work_per_step(const struct folds *folds, const struct candidate *candidate,
                            bool is_leader, uint64_t first_tick) {
    if (is_leader && folds->whole_steps)
        return (double)folds->work_in_whole_steps / (double)folds->whole_steps;
    double work = (double)candidate->last_work;
    double first_work = 0;
    FOR_EACH (fold, folds->all) {
        if (fold->first_tick < first_tick)
            first_work = (double)(fold->first_work + fold->work);
        else if (fold->first_work < candidate->last_work)
            work -= (double)fold->work;
    }
    return (work - first_work) / (double)candidate->count;
}

struct step_start *folds_fill_in(const struct folds *folds, const struct candidate *candidate,
                                 bool is_leader, enum step_source source, uint64_t first_tick) {
    const struct step_start *seen = candidate ? candidate->starts : NULL;
    const struct site_rhythm *rhythm = is_leader ? most_regular(folds) : NULL;
    struct site_rhythm *rhythms = folds->rhythms;
    const struct site_rhythm *earlier = rhythm ? hmgetp(rhythms, rhythm->in_line) : NULL;
    double per_step = rhythm                ? (double)rhythm->per_step
                      : source && candidate ? work_per_step(folds, candidate, is_leader, first_tick)
                                            : 1;
    struct step_start *starts = NULL;
    size_t next = 0;
    double sum = 0;
    uint64_t folded = 0;
    bool has_rhythm_begun = false;
    for (size_t i = 0; i <= arrlenu(folds->all); i++) {
        const struct fold *fold = i < arrlenu(folds->all) ? &folds->all[i] : NULL;
        for (; next < arrlenu(seen) && (!fold || seen[next].tick < fold->first_tick); next++)
            arrput(starts, ((struct step_start){seen[next].step + folded, seen[next].tick,
                                                seen[next].time_ns}));
        if (!fold || fold->first_tick < first_tick)
            continue;
        struct count_in_fold *counts = fold->counts;
        uint64_t count = rhythm && counts ? hmget(counts, rhythm->key) : 0;
        double in_fold = (double)(rhythm ? count : fold->work);
        // Steps before the site's first belong to an earlier loop.
        if (earlier && counts && !has_rhythm_begun)
            in_fold = fmax(in_fold, per_step * (double)hmget(counts, earlier->key) /
                                        (double)earlier->per_step);
        has_rhythm_begun |= count > 0;
        sum += in_fold;
        uint64_t due = (uint64_t)fmin(round(sum / fmax(per_step, 1)), TRACE_MAX_BYTES);
        uint64_t before =
            fold->leader == candidate ? fold->steps_before : step_at(seen, fold->first_tick);
        add_fold(&starts, fold, before + folded, due - folded);
        folded = due;
    }
    return starts;
}
