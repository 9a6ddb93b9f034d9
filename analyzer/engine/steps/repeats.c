#include "analyzer/engine/steps/repeats.h"

struct repeat {
    uint64_t key;           // a kernel's name, a graph or a stack
    struct candidate *runs; // with repeats in a row counted once
    // Each time that it comes, as in a loop that does nothing else. Only while the runs are few.
    struct candidate *each;
    uint64_t last_work;
    uint64_t last_gap;
    uint64_t regular_work; // in gaps as long as the one before
};

void repeats_deinit(struct repeats *repeats) {
    for (struct repeat_table *table = repeats->tables; table < repeats->tables + REPEAT_LIMIT;
         table++) {
        for (ptrdiff_t i = 0; i < hmlen(table->all); i++) {
            candidate_destroy(table->all[i].runs);
            candidate_destroy(table->all[i].each);
        }
        hmfree(table->all);
    }
    candidate_destroy(repeats->graph_runs);
    *repeats = (struct repeats){0};
}

static void add(struct repeats *repeats, enum repeat_kind kind, uint64_t key,
                struct position *now) {
    struct repeat_table *table = &repeats->tables[kind];
    bool is_new_run = key != table->last_key;
    if (!key ||
        (is_new_run && hmlen(table->all) >= MAX_CANDIDATE_KEYS && hmgeti(table->all, key) < 0))
        return;
    if (is_new_run) {
        const struct repeat *row = hmgetp_null(table->all, key) ?: ROW_OF(table->all, key);
        table->last_index = row - table->all;
        table->last_key = key;
    }
    struct repeat *repeat = &table->all[table->last_index];
    if (is_new_run)
        candidate_add_step(&repeat->runs, now);
    bool has_few_runs = repeat->runs->count < LEAST_STEPS;
    if (has_few_runs)
        candidate_add_step(&repeat->each, now);
    if (is_new_run || has_few_runs) {
        uint64_t gap = now->work - repeat->last_work;
        repeat->regular_work += gap == repeat->last_gap ? gap : 0;
        repeat->last_gap = gap;
        repeat->last_work = now->work;
    }
}

void repeats_add(struct repeats *repeats, const struct event *event, struct position *now) {
    if (event->kind == EVENT_LAUNCH) {
        add(repeats, REPEAT_KERNEL, event->name, now);
    } else if (event->kind == EVENT_GRAPH_LAUNCH) {
        add(repeats, REPEAT_GRAPH, event->handle, now);
        add(repeats, REPEAT_ANY_GRAPH, 1, now);
    } else if (event->kind == EVENT_OBJECT_CREATE ||
               (event->kind == EVENT_ALLOC && !event->segment)) {
        // One line that runs a whole graph makes all of its blocks.
        uint64_t size = event->origin == ORIGIN_OTHER_POOL ? event->bytes << 32 : 0;
        add(repeats, REPEAT_ALLOCATION, event->stack | size, now);
        if (event->origin == ORIGIN_POOL && event->instance)
            add(repeats, REPEAT_LAYER, hash_with(event->stack, event->instance), now);
    } else if (event->kind == EVENT_GRAPH_RUN) {
        candidate_add_step(&repeats->graph_runs, now);
    } else if (event->kind == EVENT_COMPILE) {
        repeats->graphs_made += event->engine == ENGINE_CUDA_GRAPH;
    }
}

static uint64_t steps_of(struct step_choice choice) {
    return choice.candidate ? choice.candidate->count : 0;
}

static bool is_better_count(uint64_t steps, uint64_t best) {
    // Keys of one loop differ by a use or two during set-up.
    if (best && steps + 2 >= best && steps <= best + 2)
        return steps < best;
    return best < AMPLE_STEPS ? steps > best : steps >= AMPLE_STEPS && steps * 2 <= best;
}

// Of the keys that come at even gaps through much of the run, takes the outermost loop.
static struct step_choice choose(const struct repeats *repeats, enum repeat_kind kind,
                                 uint64_t work) {
    static const enum step_source SOURCES[REPEAT_LIMIT] = {[REPEAT_KERNEL] = STEPS_KERNEL,
                                                           [REPEAT_GRAPH] = STEPS_GRAPH,
                                                           [REPEAT_ANY_GRAPH] = STEPS_ANY_GRAPH,
                                                           [REPEAT_ALLOCATION] = STEPS_ALLOCATION,
                                                           [REPEAT_LAYER] = STEPS_ALLOCATION};
    const struct repeat *all = repeats->tables[kind].all;
    struct step_choice best = {0};
    for (ptrdiff_t i = 0; i < hmlen(all); i++) {
        struct candidate *candidate = all[i].runs->count < LEAST_STEPS ? all[i].each : all[i].runs;
        if (candidate->count >= LEAST_STEPS && all[i].regular_work * 3 >= work &&
            is_better_count(candidate->count, steps_of(best)))
            best = (struct step_choice){.source = SOURCES[kind], .candidate = candidate};
    }
    return best;
}

struct step_choice repeats_choose(const struct repeats *repeats, uint64_t work) {
    // Where graphs come and go, or take turns, one handle is launched in only some of the steps.
    struct step_choice by_graph = choose(repeats, REPEAT_GRAPH, work);
    if (by_graph.candidate && repeats->graphs_made < LEAST_STEPS)
        return by_graph;
    // Several layers of a model launch the same kernel.
    struct step_choice choice = choose(repeats, REPEAT_LAYER, work);
    choice = choice.candidate ? choice : choose(repeats, REPEAT_KERNEL, work);
    if (choice.candidate)
        return choice;
    if (repeats->graph_runs && repeats->graph_runs->count >= LEAST_STEPS)
        return (struct step_choice){.source = STEPS_ANY_GRAPH, .candidate = repeats->graph_runs};
    choice = choose(repeats, REPEAT_ANY_GRAPH, work);
    if (steps_of(by_graph) >= AMPLE_STEPS && steps_of(choice) >= 2 * steps_of(by_graph))
        return by_graph;
    choice = choice.candidate ? choice : choose(repeats, REPEAT_ALLOCATION, work);
    return choice.candidate ? choice : by_graph;
}
