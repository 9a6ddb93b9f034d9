#include "tracer/sources/common/tasks.h"

#include <stdatomic.h>

#include "tracer/core/recorder.h"
#include "tracer/stacks/stack.h"

// A task that loses its place to another has no line.
#define PLACE_BITS 16

static struct place {
    _Atomic uint64_t task;
    _Atomic uint64_t stack;
} places[1 << PLACE_BITS];
static _Thread_local uint64_t inherited;

static struct place *place_of(uint64_t task) {
    return &places[task * 0x9e3779b97f4a7c15 >> (64 - PLACE_BITS)];
}

uint64_t task_stack(void) {
    return stack_capture(STACK_PYTHON_OR_NATIVE) ?: inherited;
}

// The framework's own queue orders these writes before the reads.
void task_note(uint64_t task) {
    uint64_t stack = recorder_is_on() ? task_stack() : 0;
    atomic_store_explicit(&place_of(task)->task, task, memory_order_relaxed);
    atomic_store_explicit(&place_of(task)->stack, stack, memory_order_relaxed);
}

void task_enter(uint64_t task) {
    inherited = task && place_of(task)->task == task ? place_of(task)->stack : 0;
}
