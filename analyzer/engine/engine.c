#include "analyzer/engine/memory/failures.h"
#include "analyzer/engine/state.h"

struct engine *engine_create(const struct trace *trace, const struct engine_options *options) {
    struct engine *engine = zeroed_array(1, sizeof *engine);
    struct summary *run = &engine->run;
    run->trace = trace;
    run->contents = options->contents;
    engine->observer = options->observer;
    engine->now.requests = run->contents.moments;
    EXTEND(run->have_come, arrlenu(run->contents.moments));
    engine->memory.on_change = on_block_change;
    engine->memory.context = engine;
    engine->uses = (struct uses){.memory = &engine->memory, .run = run};
    loops_init(&engine->loops, run);
    compiles_init(&engine->compiles, run);
    engine->timeline = run->contents.view.columns ? timeline_state_create(engine) : NULL;
    return engine;
}

void engine_destroy(struct engine *engine) {
    if (!engine)
        return;
    trial_release(&engine->trial, NULL, NULL);
    loops_deinit(&engine->loops);
    live_memory_deinit(&engine->memory);
    uses_deinit(&engine->uses);
    pages_deinit(&engine->pages);
    pool_sizes_deinit(&engine->pool_sizes);
    compiles_deinit(&engine->compiles);
    graphs_deinit(&engine->graphs);
    summary_deinit(&engine->run);
    for (size_t i = 0; i < TRACE_MAX_DEVICES; i++) {
        arrfree(engine->devices[i].samples);
        arrfree(engine->devices[i].sampled_blocks);
    }
    arrfree(engine->now.arrivals);
    arrfree(engine->teardown.pools);
    arrfree(engine->teardown.freed);
    arrfree(engine->stacks);
    arrfree(engine->sites);
    arrfree(engine->declared_pools);
    arrfree(engine->floored_sites);
    arrfree(engine->requested);
    arrfree(engine->dead);
    hmfree(engine->known_sites);
    hmfree(engine->known_processes);
    hmfree(engine->known_pools);
    hmfree(engine->known_holders);
    hmfree(engine->known_graphs);
    hmfree(engine->known_paths);
    hmfree(engine->known_calls);
    hmfree(engine->known_models);
    hmfree(engine->calling_lines);
    hmfree(engine->objects);
    free(engine->timeline);
    free(engine);
}

// The trace's tables may have grown since the last batch.
static void read_tables(struct engine *engine) {
    const struct trace *trace = engine->run.trace;
    stacks_extend(trace, &engine->run.stacks);
    EXTEND(engine->stacks, trace->stack_count);
    EXTEND(engine->run.launches, trace->string_count);
    uses_extend(&engine->uses);
    for (; engine->frames_seen < trace->frame_count; engine->frames_seen++)
        engine->is_python |= trace->frames[engine->frames_seen].language == LANGUAGE_PYTHON;
    engine->main_thread = trace_pid(trace);
    engine->own_pid =
        strtoull(trace_run_value(trace, RUN_NVML_PID) ?: "0", NULL, 10) ?: engine->main_thread;
    engine->has_native_stacks = strcmp(trace_run_value(trace, RUN_LEVEL) ?: "", "full") == 0;
    engine->has_driver_calls = trace_run_value(trace, RUN_DRIVER_CALLS);
    for (size_t id = 0; id < TRACE_MAX_DEVICES; id++)
        engine->has_devices |= trace->devices[id].name != NULL;
    engine->has_teardown = !trace_lacks(trace, LACK_TEARDOWN);
    engine->keeps_processes = trace_run_value(trace, RUN_SOURCE);
    engine->keeps_samples = trace_is_from(trace, SOURCE_SMI);
    engine->loops.is_folded |= trace_run_value(trace, RUN_FOLDED) != NULL;
}

// PyTorch runs the backward pass on threads with no Python frames, while the caller of backward()
// waits. Their blocks are put down to that call, or else to the last Python line seen.
static uint32_t shown_stack(struct engine *engine, const struct event *event) {
    const struct stack_info *stack = &engine->run.stacks[event->stack];
    if (stack->has_python) {
        engine->last_python_stack = (uint32_t)event->stack;
        if (stack->in_autograd) {
            engine->backward_stack = (uint32_t)event->stack;
            engine->backward_thread = event->thread;
        } else if (event->thread == engine->backward_thread) {
            engine->backward_stack = 0;
        }
    }
    if (stack->has_python || stack->is_users)
        return (uint32_t)event->stack;
    return engine->backward_stack ?: engine->last_python_stack ?: (uint32_t)event->stack;
}

static enum compile_engine framework_of_pool(const struct engine *engine, uint64_t pool) {
    return pool < arrlenu(engine->declared_pools)
               ? engine_called(engine->run.trace->strings[engine->declared_pools[pool].name])
               : ENGINE_NONE;
}

static void follow_failures(struct engine *engine, const struct event *event, uint32_t stack) {
    struct failures *failures = &engine->run.failures;
    engine->failures_seen += event->kind == EVENT_FAILURE;
    if (engine->teardown.is_certain)
        return;
    if (event->kind == EVENT_FAILURE && is_pinned(event->origin)) {
        engine->run.host.refused_bytes = event->bytes;
        engine->run.host.refused_stack = stack;
        engine->run.host.refused_work = engine->now.work;
    } else if (event->kind == EVENT_FAILURE) {
        uint32_t device = (uint32_t)event->device;
        bool follows_segment = failures->is_pending && failures->last.is_segment;
        failures->is_pending = true;
        failures->last =
            (struct failure){.bytes = event->bytes,
                             .stack = stack,
                             .own_stack = (uint32_t)event->stack,
                             .native_stack = follows_segment ? failures->last.own_stack : 0,
                             .call = (uint32_t)event->name,
                             .shape = (uint32_t)event->signature,
                             .stream = event->stream,
                             .layer = event->instance,
                             .device = device,
                             .is_segment = event->segment,
                             .origin = event->origin,
                             .framework = framework_of_pool(engine, event->pool),
                             .tick = engine->now.tick,
                             .work = engine->now.work,
                             .number = engine->failures_seen};
        engine->devices[device].moments[MOMENT_FAILURE] =
            take_snapshot(engine, device, event->time_ns);
    } else if (failures->is_pending && !engine->teardown.has_begun) {
        failures_follow(failures, event, engine->now.work,
                        engine->loops.leader.candidate &&
                            loops_has_outlived(&engine->loops, failures->last.tick));
    }
}

void play_uses(struct engine *engine, uint32_t what, uint64_t bytes, const uint64_t *addresses,
               size_t count) {
    struct use use = {what, bytes, engine->now.tick, engine->loops.step_tick,
                      (uint32_t)engine->loops.leaders};
    uses_add(&engine->uses, &use, addresses, count);
}

void play_memory(struct engine *engine, const struct event *event) {
    uint32_t stack = shown_stack(engine, event);
    if (engine->run.failures.is_pending || event->kind == EVENT_FAILURE)
        follow_failures(engine, event, stack);
    switch (event->kind) {
    case EVENT_ALLOC:
        roles_follow(&engine->roles, event, &engine->run.stacks[event->stack]);
        play_allocation(engine, event, stack);
        break;
    case EVENT_FREE:
        roles_follow(&engine->roles, event, &engine->run.stacks[event->stack]);
        live_memory_free(&engine->memory, event);
        break;
    case EVENT_LAUNCH:
        play_uses(engine, (uint32_t)event->name, 0, event->addresses, event->address_count);
        return;
    case EVENT_COPY:
    case EVENT_MEMSET:
        play_uses(engine, event->kind == EVENT_COPY ? USE_COPY : USE_MEMSET, event->bytes,
                  (const uint64_t[]){event->address, event->source}, event->source ? 2 : 1);
        return;
    case EVENT_DEVICE_SAMPLE:
    case EVENT_PROCESS_SAMPLE:
    case EVENT_READING:
    case EVENT_DEVICE_FREE:
        play_sample(engine, event);
        return;
    case EVENT_POOL:
    case EVENT_POOL_HEAP:
        play_pool(engine, event);
        break;
    case EVENT_POOL_SAMPLE:
        play_pool_sample(engine, event);
        break;
    case EVENT_OBJECT_CREATE:
    case EVENT_OBJECT_DESTROY:
        live_memory_apply(&engine->memory, event);
        play_object(engine, event, stack);
        break;
    default:
        live_memory_apply(&engine->memory, event);
    }
    update_totals(engine);
}

void count_events(struct engine *engine, uint64_t kind, const struct event *event, uint64_t count) {
    struct summary *run = &engine->run;
    run->counts.of_kind[kind] += count;
    if (kind == EVENT_LAUNCH) {
        run->launches[event->name] += count;
        run->devices[event->device].launches += count;
    }
}

static void apply(struct engine *engine, const struct event *event) {
    struct summary *run = &engine->run;
    run->last_host_bytes = event->host_bytes ?: run->last_host_bytes;
    run->peak_host_bytes = MAX(run->peak_host_bytes, event->host_bytes);
    switch (event->kind) {
    case EVENT_CALL:
        play_call(engine, event);
        break;
    case EVENT_SHAPE:
    case EVENT_SCAN:
    case EVENT_LAYER:
    case EVENT_TENSOR:
    case EVENT_AUTOGRAD_GRAPH:
    case EVENT_OPTIMIZER:
        play_scan(engine, event);
        break;
    // It is no work of the job's, and its stack says nothing of where the job is.
    case EVENT_PRESENT:
        play_allocation(engine, event, (uint32_t)event->stack);
        run->older_bytes += event->segment ? 0 : event->bytes;
        update_totals(engine);
        break;
    case EVENT_HOST_SAMPLE:
        memmove(run->host.samples + 1, run->host.samples,
                sizeof run->host.samples - sizeof *run->host.samples);
        *run->host.samples = (struct host_sample){event->time_ns, event->host_bytes, event->bytes,
                                                  event->free_bytes};
        break;
    case EVENT_COMMUNICATOR:
        engine->communicator = (uint32_t)event->handle;
        break;
    case EVENT_ARENA_GROWTH:
        play_arena_growth(engine, event);
        break;
    case EVENT_GAP:
        run->counts.dropped += event->count;
        break;
    case EVENT_TIMES_LOST:
        run->counts.times_dropped += event->count;
        break;
    default:
        if (!play_compile(engine, event))
            play_memory(engine, event);
        engine->now.tick += event->kind == EVENT_FOLD_SKIP ? event->count : 0;
    }
}

// What falls due between the last event and this one.
static void catch_up(struct engine *engine, const struct event *event) {
    if (engine->timeline)
        timeline_advance(engine, event);
    for (struct pool_size change; pool_sizes_take(&engine->pool_sizes, event->time_ns, &change);)
        play_pool_size(engine, change);
    if (engine->now.requests)
        take_requested_snapshots(engine, event);
}

static void play(struct engine *engine, const struct event *event) {
    enum event_kind kind = event->kind;
    engine->now.tick++;
    engine->now.time_ns = event->time_ns;
    engine->device_count = MAX(engine->device_count, (uint32_t)event->device + 1);
    if (!engine->teardown.is_certain)
        follow_teardown(engine, event);
    if (!engine->teardown.is_certain)
        loops_add(&engine->loops, event, &engine->now);
    if (kind == EVENT_FOLD_BEGIN || kind == EVENT_FOLD_SITE || kind == EVENT_FOLD_END) {
        play_fold(engine, event);
        return;
    }
    if (engine->timeline || engine->pool_sizes.waiting || engine->now.requests)
        catch_up(engine, event);
    apply(engine, event);
    engine->now.work += work_in(event);
    if (work_in(event))
        engine->run.last_work_ns = event->time_ns;
    engine->run.duration_ns = MAX(engine->run.duration_ns, event->time_ns);
}

static void note_whether_plain(struct engine *engine) {
    engine->is_plain = !arrlen(engine->graphs.captures) && !engine->run.failures.is_pending &&
                       !engine->teardown.has_begun && !engine->loops.is_folded &&
                       !engine->now.requests && !arrlen(engine->pool_sizes.waiting) &&
                       !engine->observer.context;
}

COLD static void play_any(struct engine *engine, const struct event *event) {
    count_events(engine, event->kind, event, 1);
    // These two come late, and say nothing of where the job is.
    bool is_late = event->kind == EVENT_KERNEL_TIME || event->kind == EVENT_POOL_SIZE;
    if (!is_late)
        play(engine, event);
    if (engine->observer.on_event && (is_late || !engine->teardown.is_certain))
        engine->observer.on_event(engine->observer.context, engine, event);
    note_whether_plain(engine);
}

// What play_any comes to for a launch, or a tensor's allocation or free, while `is_plain`.
HOT void play_common(struct engine *engine, const struct event *event, enum event_kind kind) {
    count_events(engine, kind, event, 1);
    engine->now.tick++;
    engine->now.time_ns = event->time_ns;
    loops_add_plain(&engine->loops, event, &engine->now);
    if (engine->timeline)
        timeline_advance(engine, event);
    uint32_t stack = shown_stack(engine, event);
    if (kind != EVENT_FREE)
        engine->teardown.last_work_tick = engine->now.tick;
    if (kind != EVENT_LAUNCH)
        roles_follow(&engine->roles, event, &engine->run.stacks[event->stack]);
    if (kind == EVENT_ALLOC)
        play_tensor_allocation(engine, event, stack);
    else if (kind == EVENT_FREE)
        play_tensor_free(engine, event);
    else
        play_uses(engine, (uint32_t)event->name, 0, event->addresses, event->address_count);
    engine->now.work += kind != EVENT_FREE;
    if (kind != EVENT_FREE)
        engine->run.last_work_ns = event->time_ns;
    engine->run.duration_ns = MAX(engine->run.duration_ns, event->time_ns);
}

static __attribute__((noinline)) void play_released(void *engine, const struct event *event) {
    play_any(engine, event);
}

__attribute__((flatten)) static void play_batch(struct engine *engine,
                                                const struct event_batch *batch) {
    for (const struct event *event; (event = event_batch_next(batch));) {
        bool is_common = engine->is_plain && event->device < engine->device_count;
        bool is_tensor = is_common && event->origin == ORIGIN_POOL && !event->segment;
        if (UNLIKELY(trial_may_include(&engine->trial, event)) && engine->seeks_trials)
            trial_add(&engine->trial, event, engine->run.trace, engine->run.stacks, play_released,
                      engine);
        else if (is_common && event->kind == EVENT_LAUNCH)
            play_common(engine, event, EVENT_LAUNCH);
        else if (is_tensor && event->kind == EVENT_ALLOC)
            play_common(engine, event, EVENT_ALLOC);
        else if (is_tensor && event->kind == EVENT_FREE && !is_teardowns_release(engine, event))
            play_common(engine, event, EVENT_FREE);
        else
            play_any(engine, event);
    }
}

void engine_feed(struct engine *engine, const struct event_batch *batch) {
    read_tables(engine);
    pool_sizes_add(&engine->pool_sizes, batch);
    note_whether_plain(engine);
    // An export has every event. Another tool's file has no shapes, and so no plain bytes.
    engine->seeks_trials = !engine->observer.on_event && !engine->observer.on_block &&
                           trace_run_value(engine->run.trace, RUN_DRIVER_CALLS);
    play_batch(engine, batch);
    // The last records can come after every other event.
    for (struct pool_size change;
         pool_sizes_take(&engine->pool_sizes, engine->now.time_ns, &change);)
        play_pool_size(engine, change);
    engine->run.losses = *batch->losses;
}

void engine_end_input(struct engine *engine) {
    trial_release(&engine->trial, play_released, engine);
}

const struct trace *engine_trace(const struct engine *engine) {
    return engine->run.trace;
}

uint64_t engine_tick(const struct engine *engine) {
    return engine->now.tick;
}

const struct usage *engine_usage(const struct engine *engine, uint32_t device) {
    return device < engine->device_count ? &engine->memory.devices[device] : NULL;
}

const struct stack_info *engine_stack(const struct engine *engine, uint32_t stack) {
    return &engine->run.stacks[stack];
}

const struct block *engine_driver_block(struct engine *engine, uint64_t address) {
    const struct live_block *live = live_memory_find_outer(&engine->memory, address);
    return live ? &live->block : NULL;
}
