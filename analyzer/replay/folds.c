#include "analyzer/replay/folds.h"

#include <math.h>

#include "analyzer/support/containers.h"

// A site can stand for the steps if this share of them had as many of it as the step before.
#define LEAST_REGULAR_SHARE 0.75

struct pacer {
    uint64_t key;
    uint64_t in_step;
    uint64_t per_step; // in the last whole step that had any
    uint64_t regular_steps;
    size_t place; // among the sites of that step, in order of first coming
};

struct count_in_fold {
    uint64_t key;
    uint64_t value;
};

struct search {
    struct step_counter counter;
    uint64_t first_work;
    uint64_t work;
    struct fold *folds;
    struct count_in_fold **counts; // an stb_ds map for each fold
    struct pacer *pacers;
    ptrdiff_t *seen_in_step;
    uint64_t whole_steps;
    uint64_t work_in_whole_steps;
    bool is_step_whole;
    bool is_folded;
};

static uint64_t site_key(uint64_t kind, const struct event *event) {
    return hash_with(hash_with(kind, event->stack), kind == EVENT_LAUNCH ? event->name : 0);
}

static void start_step(struct search *search, bool is_whole) {
    FOR_EACH (index, search->seen_in_step) {
        struct pacer *pacer = &search->pacers[*index];
        if (search->is_step_whole) {
            pacer->regular_steps += pacer->in_step == pacer->per_step;
            pacer->per_step = pacer->in_step;
            pacer->place = (size_t)(index - search->seen_in_step);
            search->work_in_whole_steps += pacer->in_step;
        }
        pacer->in_step = 0;
    }
    arrfree(search->seen_in_step);
    search->whole_steps += search->is_step_whole;
    search->is_step_whole = is_whole;
}

static void add_whole_event(struct search *search, const struct event *event) {
    if (step_counter_add(&search->counter, event))
        start_step(search, true);
    if (!is_work(event))
        return;
    uint64_t key = site_key(event->kind, event);
    if (hmgeti(search->pacers, key) < 0)
        hmputs(search->pacers, (struct pacer){.key = key});
    ptrdiff_t index = hmgeti(search->pacers, key);
    if (!search->pacers[index].in_step++)
        arrput(search->seen_in_step, index);
}

static void add_folded_event(struct search *search, const struct event *event) {
    struct fold *fold = &arrlast(search->folds);
    bool is_sum = event->kind == EVENT_FOLD_SITE;
    fold->work += work_in(event);
    fold->last_ns = event->time_ns;
    if (is_sum && event->bytes)
        arrput(fold->floors, ((struct fold_floor){event->bytes, (uint32_t)event->stack,
                                                  (uint8_t)event->device, (uint8_t)event->origin}));
    if (!is_sum && !is_work(event))
        return;
    uint64_t key = site_key(is_sum ? event->handle : event->kind, event);
    uint64_t count = hmget(arrlast(search->counts), key) + (is_sum ? event->count : 1);
    hmput(arrlast(search->counts), key, count);
}

static void visit(void *context, const struct event *event) {
    struct search *search = context;
    if (event->kind == EVENT_FOLD_BEGIN) {
        search->is_step_whole = false;
        start_step(search, false);
        arrput(search->folds,
               ((struct fold){.first_work = search->work, .first_ns = event->time_ns}));
        arrput(search->counts, NULL);
    }
    search->is_folded = is_folded_after(event, search->is_folded);
    if (search->is_folded)
        add_folded_event(search, event);
    else if (search->work >= search->first_work)
        add_whole_event(search, event);
    search->work += work_in(event);
}

// Of equals, the one nearest to the step's start, so that the two fall on one side of a fold's
// edge.
static const struct pacer *choose_pacer(const struct search *search) {
    const struct pacer *best = NULL;
    for (ptrdiff_t i = 0; i < hmlen(search->pacers); i++) {
        const struct pacer *pacer = &search->pacers[i];
        if (!pacer->regular_steps ||
            (double)pacer->regular_steps + 1 < LEAST_REGULAR_SHARE * (double)search->whole_steps)
            continue;
        if (!best || (ORDER(best->regular_steps, pacer->regular_steps)
                          ?: ORDER(pacer->per_step, best->per_step) ?: ORDER(pacer->place, best->place)) < 0)
            best = pacer;
    }
    return best;
}

// With no site that is regular, a step is taken to be as much work as it was elsewhere.
static void count_steps(struct search *search) {
    const struct pacer *pacer = choose_pacer(search);
    double per_step =
        pacer ? (double)pacer->per_step
              : (double)search->work_in_whole_steps / (double)MAX(search->whole_steps, 1);
    double sum = 0;
    uint64_t steps = 0;
    for (ptrdiff_t i = 0; i < arrlen(search->folds); i++) {
        struct fold *fold = &search->folds[i];
        if (fold->first_work < search->first_work)
            continue;
        sum += (double)(pacer ? hmget(search->counts[i], pacer->key) : fold->work);
        uint64_t due = (uint64_t)fmin(round(sum / fmax(per_step, 1)), TRACE_MAX_BYTES);
        fold->steps = search->counter.marker.source == STEPS_NONE ? fold->work : due - steps;
        steps = due;
    }
}

bool folds_find(const struct trace *trace, const struct site *sites, struct step_marker marker,
                uint64_t first_work, struct fold **folds, struct error *error) {
    struct search search = {.first_work = first_work};
    step_counter_init(&search.counter, trace, sites, marker);
    bool is_read = trace_skim(trace, visit, &search, error);
    count_steps(&search);
    *folds = search.folds;
    FOR_EACH (counts, search.counts)
        hmfree(*counts);
    arrfree(search.counts);
    arrfree(search.seen_in_step);
    hmfree(search.pacers);
    step_counter_deinit(&search.counter);
    return is_read;
}

void folds_destroy(struct fold *folds) {
    FOR_EACH (fold, folds)
        arrfree(fold->floors);
    arrfree(folds);
}
