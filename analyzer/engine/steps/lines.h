// Lines of Python as candidates: a step starts when a thread arrives at the line.
#pragma once

#include "analyzer/engine/steps/candidate.h"

// All are stb_ds arrays.
struct lines {
    struct call_node *nodes;     // the stacks that have been seen, each after its parent
    uint32_t *node_of_stack;     // 0 until it has
    struct candidate **arrivals; // by frame
    uint32_t loops_found;
};

// Forgets all, in time that follows what it had seen.
void lines_clear(struct lines *lines, const struct trace *trace);
void lines_deinit(struct lines *lines, const struct trace *trace);

// A thread was at the stack `before`, and now has an event at `stack`.
void lines_add(struct lines *lines, const struct summary *run, uint32_t before, uint32_t stack,
               struct position *now);

// The same, and gives true, only if that arrives at no line that is followed.
bool lines_add_if_quiet(struct lines *lines, uint32_t before, uint32_t stack);

// `is_shallow` says that the run got no further than a pass or two through its model.
struct candidate *lines_choose(const struct lines *lines, const struct summary *run,
                               bool is_shallow);
