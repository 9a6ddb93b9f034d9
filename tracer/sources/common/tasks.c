#include "tracer/sources/common/tasks.h"

#include <stdatomic.h>

#include "schema/basics.h"
#include "tracer/stacks/stack.h"

// A task has no line if its bucket takes WAYS newer ones while it waits.
#define BUCKET_BITS 13
#define WAYS 8

static struct bucket {
    _Atomic uint32_t newest;
    struct place {
        _Atomic uint64_t task;
        _Atomic uint64_t stack;
    } places[WAYS];
} buckets[1 << BUCKET_BITS];
static _Thread_local uint64_t inherited;

static struct bucket *bucket_of(uint64_t task) {
    return &buckets[hash_bits(task, BUCKET_BITS)];
}

uint64_t task_stack(void) {
    return stack_capture(STACK_PYTHON_OR_NATIVE) ?: inherited;
}

// The framework's own queue orders these writes before the reads. An address that is used again and
// again keeps to one place.
void task_note(uint64_t task) {
    uint64_t stack = task_stack();
    struct bucket *bucket = bucket_of(task);
    struct place *place = &bucket->places[bucket->newest % WAYS];
    if (place->task != task)
        place = &bucket->places[++bucket->newest % WAYS];
    atomic_store_explicit(&place->task, task, memory_order_relaxed);
    atomic_store_explicit(&place->stack, stack, memory_order_relaxed);
}

static uint64_t noted_stack(uint64_t task) {
    const struct bucket *bucket = bucket_of(task);
    uint32_t newest = bucket->newest;
    for (uint32_t age = 0; age < WAYS; age++) {
        const struct place *place = &bucket->places[(newest - age) % WAYS];
        if (place->task == task)
            return place->stack;
    }
    return 0;
}

void task_enter(uint64_t task) {
    inherited = task ? noted_stack(task) : 0;
}
