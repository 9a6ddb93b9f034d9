// After the last piece of work come the last step's own frees, then the teardown's. The step's come
// from places that freed before. The teardown's come from new ones: in C its clean-up code, and in
// Python the main thread returning with nothing left to run.
#include "analyzer/engine/state.h"

static void begin(struct engine *engine) {
    struct teardown *teardown = &engine->teardown;
    const struct summary *run = &engine->run;
    if (teardown->has_begun || !engine->has_teardown)
        return;
    teardown->has_begun = true;
    teardown->duration_ns = run->duration_ns;
    teardown->host_bytes = run->last_host_bytes;
    teardown->work = engine->now.work;
    arrfree(teardown->pools);
    teardown->pools = run->pools;
    UNSHARE(teardown->pools);
    for (uint32_t device = 0; device < engine->device_count; device++)
        engine->devices[device].moments[MOMENT_END] =
            take_snapshot(engine, device, run->duration_ns);
    // This event is the teardown's own, and starts no step.
    teardown->tick = engine->fixed_tick = engine->now.tick++;
}

static void cancel(struct engine *engine) {
    engine->teardown.has_begun = false;
    FOR_EACH (block, engine->teardown.freed)
        count_survivor(engine, block);
    CLEAR(engine->teardown.freed);
}

static bool is_release(const struct event *event) {
    return event->kind == EVENT_FREE || event->kind == EVENT_UNMAP ||
           event->kind == EVENT_OBJECT_DESTROY || event->kind == EVENT_GRAPH_DESTROY;
}

bool is_teardowns_release(struct engine *engine, const struct event *event) {
    const struct stack_info *stack = &engine->run.stacks[event->stack];
    uint64_t *first = &engine->stacks[event->stack].first_release;
    *first = *first ?: engine->now.tick + 1;
    bool is_new_place = *first > engine->teardown.last_work_tick;
    if (!engine->is_python)
        return is_new_place;
    // Another thread's return ends only that thread.
    if (event->thread != engine->main_thread)
        return false;
    // sys.exit() lets go of every frame before the interpreter starts to shut down.
    bool has_left_python = event->kind == EVENT_FREE &&
                           (!event->stack || (engine->has_native_stacks && !stack->has_python));
    return has_left_python || (is_new_place && stack->has_python && !stack->goes_on_after);
}

void follow_teardown(struct engine *engine, const struct event *event) {
    if (work_in(event) || (event->kind == EVENT_SYNCHRONIZE && engine->is_python)) {
        engine->teardown.last_work_tick = engine->now.tick;
        if (engine->teardown.has_begun)
            cancel(engine);
    } else if (event->kind == EVENT_TEARDOWN) {
        begin(engine);
        engine->teardown.is_certain = engine->has_teardown;
    } else if (is_release(event) && is_teardowns_release(engine, event)) {
        begin(engine);
    }
}
