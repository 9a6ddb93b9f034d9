#include "analyzer/replay/step_survey.h"

#include "analyzer/replay/layer_survey.h"
#include "analyzer/support/containers.h"

// Of two nested loops, an outer one that runs this often is the steps and the inner one is layers;
// one that runs less often is epochs.
#define AMPLE_STEPS 30
// Graph handles and range names can be new every time, and such keys mark no steps.
#define MAX_KEYS 65536

struct tally {
    uint64_t key;
    uint64_t count;
    uint64_t last_work;
    uint64_t last_gap;
    uint64_t regular_work; // in gaps as long as the one before
    uint64_t runs;         // with repeats in a row counted once
    uint32_t depth;        // of a range
};

struct node {
    uint64_t events; // at this stack, and in the end also below it
    uint64_t visits;
    uint64_t last_work;
    uint32_t heaviest_child;
};

static const enum step_source REPEATING[] = {STEPS_GRAPH, STEPS_KERNEL, STEPS_ANY_GRAPH,
                                             STEPS_ALLOCATION};

struct step_survey {
    const struct trace *trace;
    const struct site *sites;
    struct tally *ranges;
    uint32_t range_depths[THREAD_SLOTS];
    struct step_counter optimizer;
    uint64_t last_optimizer_work;
    struct node *nodes;
    struct thread_stacks threads;
    struct tally *repeats[COUNT_OF(REPEATING)];
    uint64_t last_keys[COUNT_OF(REPEATING)];
    struct layer_survey layers;
    uint64_t graphs_made;
    uint64_t script_work; // from Python, outside any layer or optimizer
    uint64_t work;
};

struct step_survey *step_survey_create(const struct trace *trace, const struct site *sites) {
    struct step_survey *survey = zeroed_array(1, sizeof *survey);
    survey->trace = trace;
    survey->sites = sites;
    survey->nodes = zeroed_array(trace->stack_count, sizeof *survey->nodes);
    step_counter_init(&survey->optimizer, trace, sites,
                      (struct step_marker){.source = STEPS_OPTIMIZER});
    return survey;
}

void step_survey_destroy(struct step_survey *survey) {
    hmfree(survey->ranges);
    for (size_t i = 0; i < COUNT_OF(REPEATING); i++)
        hmfree(survey->repeats[i]);
    step_counter_deinit(&survey->optimizer);
    layer_survey_deinit(&survey->layers);
    free(survey->nodes);
    free(survey);
}

static struct tally *find_tally(struct tally **table, uint64_t key) {
    if (!key)
        return NULL;
    struct tally *tally = hmgetp_null(*table, key);
    if (tally || hmlen(*table) >= MAX_KEYS)
        return tally;
    hmputs(*table, (struct tally){.key = key});
    return hmgetp(*table, key);
}

static void add_range(struct step_survey *survey, const struct event *event, uint64_t work) {
    uint32_t *depth = &survey->range_depths[event->thread % THREAD_SLOTS];
    if (event->kind == EVENT_RANGE_END) {
        *depth -= *depth && !event->handle;
        return;
    }
    struct tally *tally =
        find_tally(&survey->ranges, step_range_family(survey->trace->strings[event->name]));
    if (tally) {
        tally->count++;
        tally->last_work = work;
        tally->depth = *depth;
    }
    *depth += event->kind == EVENT_RANGE_BEGIN && !event->handle;
}

static void add_visit(struct step_survey *survey, const struct event *event, uint64_t work) {
    uint32_t stack = (uint32_t)event->stack;
    uint32_t before = thread_stacks_move(&survey->threads, event);
    survey->nodes[stack].events++;
    uint32_t common = common_stack(survey->trace, survey->sites, stack, before);
    for (; stack != common; stack = survey->trace->stacks[stack].parent) {
        survey->nodes[stack].visits++;
        survey->nodes[stack].last_work = work;
    }
}

static void add_repeat(struct step_survey *survey, size_t index, uint64_t key, uint64_t work) {
    struct tally *tally = find_tally(&survey->repeats[index], key);
    if (!tally)
        return;
    bool is_new_run = key != survey->last_keys[index];
    survey->last_keys[index] = key;
    tally->count++;
    tally->runs += is_new_run;
    if (is_new_run || tally->runs < LEAST_STEPS) {
        uint64_t gap = work - tally->last_work;
        tally->regular_work += gap == tally->last_gap ? gap : 0;
        tally->last_gap = gap;
        tally->last_work = work;
    }
}

void step_survey_add(struct step_survey *survey, const struct event *event, uint64_t work) {
    if (event->object == OBJECT_STREAM && makes_torchs_streams(&survey->sites[event->stack]))
        return;
    if (event->kind == EVENT_RANGE_BEGIN || event->kind == EVENT_RANGE_END ||
        event->kind == EVENT_MARK)
        add_range(survey, event, work);
    if (step_counter_add(&survey->optimizer, event))
        survey->last_optimizer_work = work;
    if (survey->sites[event->stack].has_python && !is_compile(event))
        add_visit(survey, event, work);
    for (size_t i = 0; i < COUNT_OF(REPEATING); i++)
        add_repeat(survey, i, step_key(REPEATING[i], event), work);
    const struct site *site = &survey->sites[event->stack];
    layer_survey_add(&survey->layers, event, site);
    survey->script_work += is_work(event) && site->has_python &&
                           (!site->module_entry || site->in_compiled_function) &&
                           !site->optimizer_caller;
    survey->graphs_made += event->kind == EVENT_COMPILE && event->engine == ENGINE_CUDA_GRAPH;
    survey->work += is_work(event);
}

static struct step_choice choose_range(const struct step_survey *survey) {
    const struct tally *best = NULL;
    for (ptrdiff_t i = 0; i < hmlen(survey->ranges); i++) {
        const struct tally *range = &survey->ranges[i];
        if (range->key == step_range_family(MARKED_STEP)) {
            best = range;
            break;
        }
        if (range->count >= LEAST_STEPS &&
            (!best || range->depth < best->depth ||
             (range->depth == best->depth && range->count > best->count)))
            best = range;
    }
    if (!best)
        return (struct step_choice){0};
    return (struct step_choice){.marker = {STEPS_RANGE, best->key, true},
                                .steps = best->count,
                                .last_work = best->last_work};
}

// One function may hold both the steps and a loop over layers or parameters. Of its lines that are
// visited often, the least indented is in the outer loop.
static uint32_t outermost_sibling(const struct step_survey *survey, uint32_t stack) {
    const struct trace *trace = survey->trace;
    for (uint32_t other = 1; other < trace->stack_count; other++) {
        const struct frame *frame = innermost_frame(trace, other);
        const struct frame *best = innermost_frame(trace, stack);
        if (trace->stacks[other].parent == trace->stacks[stack].parent &&
            survey->nodes[other].visits >= AMPLE_STEPS &&
            survey->nodes[other].visits < survey->nodes[stack].visits &&
            strcmp(frame->function, best->function) == 0 && *frame->source &&
            frame_indent(frame) < frame_indent(best))
            stack = other;
    }
    return stack;
}

// Whether each turn of a loop runs code of its own, as when it runs scripts or notebook cells: the
// user's busiest line inside it belongs to one turn, and is itself a loop.
static bool is_sweep(const struct step_survey *survey, uint32_t stack) {
    while (survey->nodes[stack].heaviest_child)
        stack = survey->nodes[stack].heaviest_child;
    const struct node *line = &survey->nodes[survey->sites[stack].own];
    return line->visits == 1 && survey->nodes[stack].events >= AMPLE_STEPS;
}

// Follows the calls in which most events happen, down to the first line that is visited again and
// again. It goes on past a loop of few turns, but then takes no library's line: those loops are
// layers.
static struct step_choice choose_line(struct step_survey *survey) {
    const struct trace *trace = survey->trace;
    struct node *nodes = survey->nodes;
    for (uint32_t stack = (uint32_t)trace->stack_count - 1; stack > 0; stack--) {
        struct node *parent = &nodes[trace->stacks[stack].parent];
        parent->events += nodes[stack].events;
        if (!parent->heaviest_child || nodes[stack].events >= nodes[parent->heaviest_child].events)
            parent->heaviest_child = stack;
    }
    uint32_t chosen = 0;
    for (uint32_t stack = nodes[0].heaviest_child; stack && nodes[chosen].visits < AMPLE_STEPS;
         stack = nodes[stack].heaviest_child) {
        const struct frame *frame = innermost_frame(trace, stack);
        if (frame->language != LANGUAGE_PYTHON ||
            (survey->sites[stack].module_entry &&
             (chosen || layer_survey_is_shallow(&survey->layers))) ||
            survey->sites[stack].optimizer_caller)
            break;
        if (nodes[stack].visits >= MAX(LEAST_STEPS, 2 * nodes[chosen].visits) &&
            (!chosen || frame_is_users(frame)))
            chosen = stack;
    }
    if (!chosen || (nodes[chosen].visits < AMPLE_STEPS && is_sweep(survey, chosen)))
        return (struct step_choice){0};
    chosen = outermost_sibling(survey, chosen);
    return (struct step_choice){.marker = {STEPS_LINE, trace->stacks[chosen].frame, false},
                                .steps = nodes[chosen].visits,
                                .last_work = nodes[chosen].last_work};
}

static bool is_better_count(uint64_t steps, uint64_t best) {
    // Keys of one loop differ by a use or two during set-up.
    if (best && steps + 2 >= best && steps <= best + 2)
        return steps < best;
    return best < AMPLE_STEPS ? steps > best : steps >= AMPLE_STEPS && steps * 2 <= best;
}

// Of the keys that come at even gaps through much of the run, takes the outermost loop.
static struct step_choice choose_repeat(const struct step_survey *survey, size_t index) {
    struct step_choice best = {0};
    for (ptrdiff_t i = 0; i < hmlen(survey->repeats[index]); i++) {
        const struct tally *tally = &survey->repeats[index][i];
        bool counts_repeats = tally->runs < LEAST_STEPS;
        uint64_t steps = counts_repeats ? tally->count : tally->runs;
        if (steps < LEAST_STEPS || tally->regular_work * 3 < survey->work)
            continue;
        if (is_better_count(steps, best.steps))
            best = (struct step_choice){.marker = {REPEATING[index], tally->key, counts_repeats},
                                        .steps = steps,
                                        .last_work = tally->last_work};
    }
    return best;
}

struct step_choice step_survey_choose(struct step_survey *survey) {
    struct step_choice choice = choose_range(survey);
    if (!choice.steps && survey->optimizer.steps >= LEAST_STEPS)
        choice = (struct step_choice){.marker = survey->optimizer.marker,
                                      .steps = survey->optimizer.steps,
                                      .last_work = survey->last_optimizer_work};
    if (!choice.steps && trace_lacks(survey->trace, LACK_LOOPS))
        return (struct step_choice){.has_only_layers = true};
    if (!choice.steps)
        choice = choose_line(survey);
    if (choice.steps)
        return choice;
    if ((layer_survey_is_shallow(&survey->layers) || survey->optimizer.steps) &&
        !survey->graphs_made && survey->script_work * 2 < survey->work)
        return (struct step_choice){.has_only_layers = true};
    // Where graphs come and go, or take turns, one handle is launched in only some of the steps.
    struct step_choice by_graph = choose_repeat(survey, 0);
    if (by_graph.steps && survey->graphs_made < LEAST_STEPS)
        return by_graph;
    for (size_t i = 1; i < COUNT_OF(REPEATING) && !choice.steps; i++) {
        choice = choose_repeat(survey, i);
        bool is_layers = REPEATING[i] == STEPS_ANY_GRAPH && by_graph.steps >= AMPLE_STEPS &&
                         choice.steps >= 2 * by_graph.steps;
        choice = is_layers ? by_graph : choice;
    }
    return choice.steps ? choice : by_graph;
}
