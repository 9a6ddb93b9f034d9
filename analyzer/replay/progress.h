// Where in its code a job has got to.
#pragma once

#include <stdbool.h>

#include "schema/event.h"

// These show where the job was only in the steps that compile, so steps cannot be counted by them.
static inline bool is_compile(const struct event *event) {
    return event->kind == EVENT_COMPILE_BEGIN || event->kind == EVENT_COMPILE;
}

// The stack at which each thread was last seen. Threads may share a slot, which at worst makes one
// look newly arrived.
#define THREAD_SLOTS 1024

// A loop may do all its work on one line. A pool that grows after this many events there is not
// the loop turning.
#define LONG_STAY 8

struct thread_stacks {
    struct thread_stay {
        uint32_t stack;
        uint32_t events;
    } stays[THREAD_SLOTS];
};

// Returns where the thread was before; or where it is, if it has not really moved.
static inline uint32_t thread_stacks_move(struct thread_stacks *threads,
                                          const struct event *event) {
    struct thread_stay *stay = &threads->stays[event->thread % THREAD_SLOTS];
    if (event->kind == EVENT_ALLOC && event->origin == ORIGIN_PLAIN && stay->events >= LONG_STAY)
        return (uint32_t)event->stack;
    uint32_t before = stay->stack;
    *stay =
        (struct thread_stay){(uint32_t)event->stack, before == event->stack ? stay->events + 1 : 1};
    return before;
}
