// With cudnn.benchmark, PyTorch times a convolution's algorithms in a workspace as large as the
// free memory allows, frees it and empties its cache. The job would run with less, so that block is
// left out. It is known by its life: plain bytes in a new segment, freed before anything else is
// allocated, with the segment given back at once, and all of that from one line.
#pragma once

#include "analyzer/engine/summary/stacks.h"
#include "schema/event.h"

// Events that wait until it is known whether they were such a trial.
struct trial_workspace {
    struct event *waiting; // an stb_ds array, which begins with the segment
    ptrdiff_t block;       // where its allocation is among them, or 0
    bool is_freed;
};

static inline bool trial_may_include(const struct trial_workspace *trial,
                                     const struct event *event) {
    return trial->waiting || (event->segment == SEGMENT_TORCH && event->kind == EVENT_ALLOC);
}

// Takes an event that it may include, and gives `play` those that need wait no longer.
void trial_add(struct trial_workspace *trial, const struct event *event, const struct trace *trace,
               const struct stack_info *stacks, event_visitor *play, void *context);
// With no `play`, the events are dropped.
void trial_release(struct trial_workspace *trial, event_visitor *play, void *context);
