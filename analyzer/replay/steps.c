#include "analyzer/replay/steps.h"

#include <ctype.h>

#include "analyzer/support/containers.h"

uint64_t step_range_family(const char *name) {
    if (!strcasestr(name, "step") && !strcasestr(name, "iter") && !strcasestr(name, "batch"))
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

uint64_t step_key(enum step_source source, const struct event *event) {
    if (source == STEPS_KERNEL && event->kind == EVENT_LAUNCH)
        return event->name;
    if (source == STEPS_GRAPH && event->kind == EVENT_GRAPH_LAUNCH)
        return event->handle;
    if (source == STEPS_ANY_GRAPH)
        return event->kind == EVENT_GRAPH_LAUNCH;
    bool is_allocation =
        event->kind == EVENT_OBJECT_CREATE || (event->kind == EVENT_ALLOC && !event->segment);
    return source == STEPS_ALLOCATION && is_allocation ? event->stack : 0;
}

void step_counter_init(struct step_counter *counter, const struct trace *trace,
                       const struct site *sites, struct step_marker marker) {
    *counter = (struct step_counter){
        .marker = marker,
        .trace = trace,
        .sites = sites,
        .passes_line = zeroed_array(trace->stack_count, sizeof(bool)),
        .optimizer_steps = zeroed_array(trace->frame_count, sizeof(uint64_t)),
    };
    for (size_t i = 1; i < trace->stack_count && marker.source == STEPS_LINE; i++)
        counter->passes_line[i] =
            trace->stacks[i].frame == marker.key || counter->passes_line[trace->stacks[i].parent];
}

void step_counter_deinit(struct step_counter *counter) {
    free(counter->passes_line);
    free(counter->optimizer_steps);
}

// A loop may step several optimizers, so a step starts when one is stepped again. A new line that
// comes a whole step's work later is a second loop taking over from the first.
static bool is_optimizer_step(struct step_counter *counter, uint32_t caller) {
    uint64_t last = counter->optimizer_steps[caller];
    uint64_t seen = counter->steps - counter->folded_steps;
    bool takes_over =
        !last && seen > 2 && counter->work_in_step * 10 >= counter->work_in_last_step * 9;
    bool is_start = !seen || last == seen || takes_over;
    counter->optimizer_steps[caller] = seen + is_start;
    return is_start;
}

static bool arrives(struct step_counter *counter, const struct event *event) {
    const struct site *site = &counter->sites[event->stack];
    if (!site->has_python || is_compile(event))
        return false;
    uint32_t before = thread_stacks_move(&counter->threads, event);
    if (counter->marker.source == STEPS_LINE)
        return counter->passes_line[event->stack] && !counter->passes_line[before];
    return site->optimizer_caller &&
           site->optimizer_caller != counter->sites[before].optimizer_caller &&
           is_optimizer_step(counter, site->optimizer_caller);
}

static bool repeats(struct step_counter *counter, const struct event *event) {
    uint64_t key = step_key(counter->marker.source, event);
    bool is_start =
        key == counter->marker.key && (counter->marker.counts_repeats || key != counter->last_key);
    counter->last_key = key ?: counter->last_key;
    return is_start;
}

static bool starts_step(struct step_counter *counter, const struct event *event) {
    switch (counter->marker.source) {
    case STEPS_NONE:
        return is_work(event);
    case STEPS_RANGE:
        return (event->kind == EVENT_RANGE_BEGIN || event->kind == EVENT_MARK) &&
               step_range_family(counter->trace->strings[event->name]) == counter->marker.key;
    case STEPS_OPTIMIZER:
    case STEPS_LINE:
        return arrives(counter, event);
    default:
        return repeats(counter, event);
    }
}

bool step_counter_add(struct step_counter *counter, const struct event *event) {
    bool is_start = starts_step(counter, event);
    if (is_start) {
        counter->steps++;
        counter->work_in_last_step = counter->work_in_step;
        counter->work_in_step = 0;
    }
    counter->work_in_step += is_work(event);
    return is_start;
}
