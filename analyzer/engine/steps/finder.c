#include "analyzer/engine/steps/finder.h"

#include <ctype.h>

// A loop may do all its work on one line. A pool that grows after this many events there is not
// the loop turning.
#define LONG_STAY 8

struct step_range {
    uint64_t key; // its family
    struct candidate *candidate;
    uint32_t depth;
};

struct optimizer_call {
    uint32_t key;  // the calling frame
    uint64_t step; // in which it last stepped an optimizer
};

void step_finder_clear(struct step_finder *finder) {
    for (ptrdiff_t i = 0; i < hmlen(finder->ranges); i++)
        candidate_destroy(finder->ranges[i].candidate);
    hmfree(finder->ranges);
    hmfree(finder->optimizer_calls);
    candidate_destroy(finder->optimizer);
    candidate_destroy(finder->pieces_of_work);
    finder->optimizer = finder->pieces_of_work = NULL;
    lines_clear(&finder->lines, finder->run->trace);
    repeats_deinit(&finder->repeats);
    passes_deinit(&finder->passes);
    finder->clearings++;
    finder->work = finder->loading_work = finder->script_work = 0;
    finder->certain = STEPS_NONE;
    finder->has_ample_line = false;
}

void step_finder_deinit(struct step_finder *finder) {
    step_finder_clear(finder);
    lines_deinit(&finder->lines, finder->run->trace);
}

// "ProfilerStep#3", "train_step" and "minibatch" have one; "criterion" has not.
static bool has_word_for_step(const char *name) {
    static const char *const WORDS[] = {"step",      "iter",       "iteration", "batch",
                                        "minibatch", "microbatch", "timestep"};
    for (const char *at = name; *at; at++) {
        bool starts_word = at == name || !isalpha((unsigned char)at[-1]) ||
                           (isupper((unsigned char)*at) && islower((unsigned char)at[-1]));
        for (size_t i = 0; i < COUNT_OF(WORDS) && starts_word; i++)
            if (strncasecmp(at, WORDS[i], strlen(WORDS[i])) == 0 &&
                !islower((unsigned char)at[strlen(WORDS[i])]))
                return true;
    }
    return false;
}

// "step 12" and "step 13" are one family. 0 for a name that does not say that it is a step.
static uint64_t family_of(const char *name) {
    if (!has_word_for_step(name))
        return 0;
    // PyTorch's emit_nvtx names every operator, and "batch_norm" is not a batch.
    if (strstr(name, "::") || strcasestr(name, "norm") || strstr(name, "Backward"))
        return 0;
    uint64_t family = 0;
    for (; *name; name++)
        if (!isdigit((unsigned char)*name))
            family = hash_with(family, (unsigned char)*name);
    return family | 1;
}

static struct thread_place *thread_of(struct step_finder *finder, const struct event *event) {
    struct thread_place *thread = &finder->threads[event->thread % THREAD_SLOTS];
    if (thread->clearings != finder->clearings)
        *thread = (struct thread_place){.clearings = finder->clearings};
    return thread;
}

static void add_range(struct step_finder *finder, const struct event *event, struct position *now) {
    uint32_t *depth = &thread_of(finder, event)->range_depth;
    if (event->kind == EVENT_RANGE_END) {
        *depth -= *depth && !event->handle;
        return;
    }
    const char *name = finder->run->trace->strings[event->name];
    uint64_t family = family_of(name);
    if (family &&
        (hmlen(finder->ranges) < MAX_CANDIDATE_KEYS || hmgeti(finder->ranges, family) >= 0)) {
        struct step_range *range = ROW_OF(finder->ranges, family);
        candidate_add_step(&range->candidate, now);
        range->depth = *depth;
        if (range->candidate->count >= LEAST_STEPS || strcmp(name, MARKED_STEP) == 0)
            finder->certain = STEPS_RANGE;
    }
    *depth += event->kind == EVENT_RANGE_BEGIN && !event->handle;
}

// A loop may step several optimizers, so a step starts when one is stepped again. A new line that
// comes a whole step's work later is a second loop taking over from the first.
static void add_optimizer_call(struct step_finder *finder, uint32_t caller, struct position *now) {
    struct optimizer_call *call = ROW_OF(finder->optimizer_calls, caller);
    uint64_t steps = finder->optimizer ? finder->optimizer->count : 0;
    uint64_t work = steps ? now->work - finder->optimizer->last_work : 0;
    bool takes_over = !call->step && steps > 2 && work * 10 >= finder->optimizer_step_work * 9;
    if (!steps || call->step == steps || takes_over) {
        candidate_add_step(&finder->optimizer, now);
        finder->optimizer_step_work = work;
    }
    call->step = finder->optimizer->count;
    if (call->step >= LEAST_STEPS)
        finder->certain = STEPS_OPTIMIZER;
}

static void follow_thread(struct step_finder *finder, const struct event *event,
                          const struct stack_info *info, struct position *now) {
    struct thread_place *thread = thread_of(finder, event);
    uint32_t stack = (uint32_t)event->stack;
    uint32_t before = stack;
    if (event->kind != EVENT_ALLOC || event->origin != ORIGIN_PLAIN || thread->events < LONG_STAY) {
        before = thread->stack;
        thread->events = before == stack ? thread->events + 1 : 1;
        thread->stack = stack;
    }
    if (info->optimizer_caller &&
        info->optimizer_caller != finder->run->stacks[before].optimizer_caller)
        add_optimizer_call(finder, info->optimizer_caller, now);
    if (!finder->certain)
        lines_add(&finder->lines, finder->run, before, stack, now);
}

void step_finder_add(struct step_finder *finder, const struct event *event, struct position *now) {
    if (event->kind == EVENT_RANGE_BEGIN || event->kind == EVENT_RANGE_END ||
        event->kind == EVENT_MARK)
        add_range(finder, event, now);
    if (finder->certain == STEPS_RANGE)
        return;
    const struct stack_info *info = &finder->run->stacks[event->stack];
    bool is_torch_stream = event->object == OBJECT_STREAM && makes_torch_streams(info);
    // A compile shows where the job was only in the steps that compile.
    // Where another thread makes the blocks, each line would be visited twice.
    bool is_pools_free = event->kind == EVENT_FREE && event->origin == ORIGIN_OTHER_POOL;
    if (info->has_python && !is_torch_stream && !is_compile(event) && !is_pools_free)
        follow_thread(finder, event, info, now);
    if (finder->certain || finder->has_ample_line)
        return;
    if (is_work(event))
        candidate_add_step(&finder->pieces_of_work, now);
    finder->loading_work += is_work(event) && info->in_loading;
    if (is_torch_stream || info->in_loading || info->in_loader)
        return;
    repeats_add(&finder->repeats, event, now);
    passes_add(&finder->passes, event, info);
    finder->work += is_work(event);
    finder->script_work += is_work(event) && info->has_python &&
                           (!info->module_entry || info->in_compiled_function) &&
                           !info->optimizer_caller;
}

bool step_finder_add_if_quiet(struct step_finder *finder, const struct event *event) {
    const struct stack_info *stacks = finder->run->stacks;
    uint32_t stack = (uint32_t)event->stack;
    if (!finder->certain && !finder->has_ample_line)
        return false;
    if (finder->certain == STEPS_RANGE || !stacks[stack].has_python)
        return true;
    struct thread_place *thread = thread_of(finder, event);
    if (thread->stack != stack && stacks[stack].optimizer_caller &&
        stacks[stack].optimizer_caller != stacks[thread->stack].optimizer_caller)
        return false;
    if (!finder->certain && !lines_add_if_quiet(&finder->lines, thread->stack, stack))
        return false;
    thread->events = thread->stack == stack ? thread->events + 1 : 1;
    thread->stack = stack;
    return true;
}

static struct candidate *choose_range(const struct step_finder *finder) {
    const struct step_range *best = NULL;
    for (ptrdiff_t i = 0; i < hmlen(finder->ranges); i++) {
        const struct step_range *range = &finder->ranges[i];
        if (range->key == family_of(MARKED_STEP))
            return range->candidate;
        if (range->candidate->count >= LEAST_STEPS &&
            (!best || range->depth < best->depth ||
             (range->depth == best->depth && range->candidate->count > best->candidate->count)))
            best = range;
    }
    return best ? best->candidate : NULL;
}

// A job that died in the first pass that was recorded has had no step, whatever repeats in it.
static bool is_first_pass(const struct summary *run) {
    return run->failures.is_pending && run->devices[run->failures.last.device].passes == 1 &&
           run->optimizers;
}

struct step_choice step_finder_choose(const struct step_finder *finder) {
    if (finder->certain)
        return (struct step_choice){
            .source = finder->certain,
            .candidate = finder->certain == STEPS_RANGE ? choose_range(finder) : finder->optimizer};
    // A job that only copies tensors to the card, and runs nothing there, is loading.
    const struct event_counts *counts = &finder->run->counts;
    bool only_copies = finder->run->has_tensors && !counts->of_kind[EVENT_LAUNCH] &&
                       2 * counts->of_kind[EVENT_COPY] > counts->allocations;
    if (trace_lacks(finder->run->trace, LACK_LOOPS) || only_copies)
        return (struct step_choice){.has_only_layers = true};
    bool is_shallow = passes_is_shallow(&finder->passes);
    if (is_first_pass(finder->run))
        return (struct step_choice){.has_only_layers = true};
    struct candidate *line = lines_choose(&finder->lines, finder->run, is_shallow);
    if (line)
        return (struct step_choice){.source = STEPS_LINE, .candidate = line};
    if ((is_shallow || finder->optimizer) && !finder->repeats.graphs_made &&
        finder->script_work * 2 < finder->work)
        return (struct step_choice){.has_only_layers = true};
    struct step_choice choice = repeats_choose(&finder->repeats, finder->work);
    choice.has_only_layers = !choice.candidate && finder->loading_work > finder->work;
    return choice;
}
