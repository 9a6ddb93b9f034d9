// A stretch of the run with one kind of step. Moments are given in ticks, which count the events
// and each block's birth and death, so that nothing has to know the steps while the events go by.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The event that marks a step can come anywhere in it, so a step's own blocks can see one begin.
#define STEPS_TO_OUTLIVE 2

enum step_source {
    STEPS_NONE, // nothing repeats: every piece of work is a step, and rates are per second
    STEPS_RANGE,
    STEPS_OPTIMIZER,
    STEPS_LINE, // a thread arrives at a line of Python
    STEPS_KERNEL,
    STEPS_GRAPH, // one graph is launched
    STEPS_ANY_GRAPH,
    STEPS_ALLOCATION
};

struct step_start {
    uint64_t step; // from 1
    uint64_t tick;
    uint64_t time_ns;
};

// These take an stb_ds array of some steps' starts. Those between are taken to be evenly spread.
// The step that is under way; 0 before the first.
uint64_t step_at(const struct step_start *starts, uint64_t tick);
uint64_t step_at_time(const struct step_start *starts, uint64_t time_ns);
uint64_t time_at(const struct step_start *starts, uint64_t tick);
struct step_start start_of_step(const struct step_start *starts, uint64_t step);

struct loop {
    const struct summary *run;
    enum step_source source;
    bool has_only_layers; // there are no steps, only a pass or two through a model
    uint64_t first_work;  // 0 for the main loop
    uint64_t end_work;    // UINT64_MAX if it lasts to the run's end
    uint64_t first_tick;
    uint64_t end_tick;
    uint64_t end_ns;
    uint64_t steps;
    struct step_start *starts;
};

static inline bool loop_has_steps(const struct loop *loop) {
    return loop->source != STEPS_NONE;
}

static inline uint64_t loop_step_at(const struct loop *loop, uint64_t tick) {
    return step_at(loop->starts, tick < loop->end_tick ? tick : loop->end_tick);
}
