// How far a job has got, counted in its own events. Samples and late records do not count, since
// they come when they please.
#pragma once

#include <stdbool.h>

#include "schema/event.h"

// The job asked the device for something new.
static inline bool is_work(const struct event *event) {
    return event->kind == EVENT_LAUNCH || event->kind == EVENT_GRAPH_LAUNCH ||
           event->kind == EVENT_COPY || event->kind == EVENT_MEMSET ||
           event->kind == EVENT_FAILURE || event->kind == EVENT_OBJECT_CREATE ||
           (event->kind == EVENT_ALLOC && !event->segment);
}

// These show where the job was only in the steps that compile, so steps cannot be counted by them.
static inline bool is_compile(const struct event *event) {
    return event->kind == EVENT_COMPILE_BEGIN || event->kind == EVENT_COMPILE;
}

// The stack at which each thread was last seen. Threads may share a slot, which at worst makes one
// look newly arrived.
#define THREAD_SLOTS 1024

struct thread_stacks {
    uint32_t stacks[THREAD_SLOTS];
};

// Returns where the thread was before.
static inline uint32_t thread_stacks_move(struct thread_stacks *threads,
                                          const struct event *event) {
    uint32_t *slot = &threads->stacks[event->thread % THREAD_SLOTS];
    uint32_t before = *slot;
    *slot = (uint32_t)event->stack;
    return before;
}
