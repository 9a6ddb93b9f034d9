// Steps: which event marks the start of each, given what the survey chose to go by.
#pragma once

#include "analyzer/replay/progress.h"
#include "analyzer/replay/sites.h"

enum step_source {
    STEPS_NONE, // nothing repeats: every piece of work is a tick, and rates are per second
    STEPS_RANGE,
    STEPS_OPTIMIZER,
    STEPS_LINE, // a thread arrives at a line of Python
    STEPS_KERNEL,
    STEPS_GRAPH, // one graph is launched
    STEPS_ANY_GRAPH,
    STEPS_ALLOCATION
};

struct step_marker {
    enum step_source source;
    uint64_t key; // a range's family, a frame, a kernel's name, a graph or a stack
    // Whether the key coming twice in a row is two steps, as in a loop that does nothing else.
    bool counts_repeats;
};

// "step 12" and "step 13" are one family. 0 for a name that does not sound like a step.
uint64_t step_range_family(const char *name);

// The key by which an event of this source repeats, or 0 if it is not such an event.
uint64_t step_key(enum step_source source, const struct event *event);

struct step_counter {
    struct step_marker marker;
    uint64_t steps;
    uint64_t folded_steps; // of those, the ones that it did not see
    const struct trace *trace;
    const struct site *sites;
    bool *passes_line; // by stack
    struct thread_stacks threads;
    uint64_t last_key;
    uint64_t *optimizer_steps; // by frame: the step in which it last called an optimizer
    uint64_t work_in_step;
    uint64_t work_in_last_step;
};

void step_counter_init(struct step_counter *counter, const struct trace *trace,
                       const struct site *sites, struct step_marker marker);
void step_counter_deinit(struct step_counter *counter);

// Whether this event starts a step.
bool step_counter_add(struct step_counter *counter, const struct event *event);
