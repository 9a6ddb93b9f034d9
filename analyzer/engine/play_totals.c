// Each device's totals and peak, and what NVML says of it.
#include "analyzer/engine/state.h"

static void raise_to(uint64_t *peak, uint64_t value) {
    *peak = MAX(*peak, value);
}

static void update_device(struct engine *engine, uint32_t id) {
    const struct usage *usage = &engine->memory.devices[id];
    struct device_state *device = &engine->devices[id];
    struct device_history *history = &engine->run.devices[id];
    struct totals now = {usage_allocated(usage), usage_reserved(usage),
                         usage->bytes[ACCOUNT_FRAMEWORK_LIBRARY], usage->bytes[ACCOUNT_PINNED]};
    engine->totals.allocated += now.allocated - device->totals.allocated;
    engine->totals.reserved += now.reserved - device->totals.reserved;
    engine->totals.framework_library += now.framework_library - device->totals.framework_library;
    engine->totals.pinned += now.pinned - device->totals.pinned;
    device->totals = now;
    if (now.allocated > history->peak_allocated) {
        history->peak_allocated = now.allocated;
        if (!history->highs ||
            now.allocated - now.allocated / 100 > arrlast(history->highs).allocated)
            arrput(history->highs, ((struct high){engine->now.tick, now.allocated}));
        device->moments[MOMENT_PEAK] = take_snapshot(engine, id, engine->now.time_ns);
    }
    raise_to(&history->peak_reserved, now.reserved);
    raise_to(&history->peak_in_torch_segments, usage->bytes[ACCOUNT_SEGMENT]);
    if (engine->timeline)
        timeline_note_device(engine, id, 0);
}

COLD void update_totals(struct engine *engine) {
    struct summary *run = &engine->run;
    if (!engine->memory.changed_devices || engine->teardown.is_certain)
        return;
    while (engine->memory.changed_devices)
        update_device(engine, take_bit(&engine->memory.changed_devices));
    const struct totals *now = &engine->totals;
    raise_to(&run->peak.allocated, now->allocated);
    raise_to(&run->peak.reserved, now->reserved);
    raise_to(&run->peak.framework_library, now->framework_library);
    raise_to(&run->peak.pinned, now->pinned);
    engine_set(engine, &run->allocated, now->allocated, 0);
    if (now->reserved != series_last(&run->reserved))
        engine_set(engine, &run->reserved, now->reserved, 0);
}

// The same for a tensor, which mostly changes no more than what is allocated, and sets no peak.
void update_for_tensor(struct engine *engine, uint32_t id, uint64_t change) {
    struct device_state *device = &engine->devices[id];
    const uint64_t *bytes = engine->memory.devices[id].bytes;
    uint64_t allocated = device->totals.allocated + change;
    uint64_t of_all = engine->totals.allocated + change;
    if (UNLIKELY(allocated > engine->run.devices[id].peak_allocated ||
                 of_all > engine->run.peak.allocated ||
                 MAX(bytes[ACCOUNT_POOL], bytes[ACCOUNT_POOL] - change) > bytes[ACCOUNT_SEGMENT])) {
        engine->memory.changed_devices |= 1ULL << id;
        update_totals(engine);
        return;
    }
    device->totals.allocated = allocated;
    engine_set(engine, &engine->run.allocated, engine->totals.allocated = of_all, 0);
    if (engine->timeline)
        timeline_note_tensor(engine, id);
}

// Before a direct block. A peak that the device is still at can be found again, so needs no
// keeping.
void expect_claim(struct engine *engine, uint32_t id, bool is_likely) {
    struct device_state *device = &engine->devices[id];
    if (!device->awaits_claim &&
        device->totals.allocated < engine->run.devices[id].peak_allocated) {
        device->earlier_peak = device->moments[MOMENT_PEAK];
        device->earlier_peak_of_all = engine->run.peak.allocated;
    }
    device->awaits_claim |= is_likely;
}

void take_back_peak(struct engine *engine, const struct block *claimed) {
    struct summary *run = &engine->run;
    struct device_state *device = &engine->devices[claimed->device];
    device->awaits_claim = false;
    if (engine->teardown.is_certain || claimed->born_tick > device->moments[MOMENT_PEAK].tick ||
        claimed->born_tick <= device->earlier_peak.tick)
        return;
    device->moments[MOMENT_PEAK] = device->earlier_peak;
    run->devices[claimed->device].peak_allocated = usage_allocated(&device->earlier_peak.usage);
    run->peak.allocated = device->earlier_peak_of_all;
    for (uint32_t id = 0; id < engine->device_count; id++)
        raise_to(&run->peak.allocated, run->devices[id].peak_allocated);
}

// A reading since the change saw its bytes, and took them for hidden ones.
static void resize_driver_pool(struct usage *usage, struct overhead *overhead,
                               struct pool_size change) {
    uint64_t before = usage_reserved(usage);
    usage->driver_pool_bytes += change.bytes;
    if (overhead->is_read && overhead->read_ns > change.time_ns)
        overhead->hidden_bytes -= (int64_t)(usage_reserved(usage) - before);
}

// A record can come long after its time, so the moments since then are put right too.
void play_pool_size(struct engine *engine, struct pool_size change) {
    struct device_state *device = &engine->devices[change.device];
    for (struct snapshot *moment = device->moments; moment < device->moments + MOMENT_REQUESTED;
         moment++) {
        if (!moment->is_taken || moment->time_ns < change.time_ns)
            continue;
        resize_driver_pool(&moment->usage, &moment->overhead, change);
        raise_to(&engine->run.devices[change.device].peak_reserved, usage_reserved(&moment->usage));
        raise_to(&engine->run.peak.reserved, usage_reserved(&moment->usage));
    }
    resize_driver_pool(&engine->memory.devices[change.device], &device->overhead, change);
    engine->memory.changed_devices |= 1ULL << change.device;
    update_totals(engine);
}

// Contexts and modules come on first use, at any step, and a leak of them shows in their count.
static void update_unexplained(struct engine *engine) {
    int64_t bytes = 0;
    for (size_t i = 0; i < engine->device_count; i++) {
        const struct overhead *overhead = &engine->devices[i].overhead;
        bytes += overhead->is_read
                     ? overhead->hidden_bytes - overhead->charged_bytes[CHARGE_CONTEXT] -
                           overhead->charged_bytes[CHARGE_MODULES]
                     : (int64_t)outside_own_bytes(&engine->run.devices[i].outside);
    }
    engine_set(engine, &engine->run.unexplained, (uint64_t)MAX(bytes, 0), 0);
}

static void play_reading(struct engine *engine, const struct event *event) {
    struct device_state *device = &engine->devices[event->device];
    overhead_read(&device->overhead, event, &engine->memory.devices[event->device],
                  !engine->has_driver_calls ? CONTEXT_UNSEEN
                  : device->live_contexts   ? CONTEXT_ALIVE
                                            : CONTEXT_ABSENT);
    uint64_t others = 0;
    for (size_t i = 0; i < engine->device_count; i++)
        others += (uint64_t)engine->devices[i].overhead.other_process_bytes;
    engine_set(engine, &engine->run.others, others, 0);
    if (device->live_contexts || !engine->has_driver_calls)
        update_unexplained(engine);
}

static void play_use(struct engine *engine, const struct event *event) {
    struct summary *run = &engine->run;
    struct device_state *device = &engine->devices[event->device];
    struct device_history *history = &run->devices[event->device];
    if ((history->had_context || device->overhead.is_read) && engine->has_driver_calls &&
        !device->live_contexts)
        return;
    uint64_t reserved = usage_reserved(&engine->memory.devices[event->device]);
    outside_apply(&history->outside, event, reserved, engine->own_pid);
    // Where there are no readings, the samples that follow a failure are the first to show it.
    struct snapshot *failure = &device->moments[MOMENT_FAILURE];
    if (run->failures.is_pending && run->failures.last.device == event->device &&
        !device->overhead.is_read && usage_reserved(&failure->usage) == reserved)
        failure->outside = history->outside;
    uint64_t outside = 0;
    for (size_t i = 0; i < engine->device_count; i++)
        outside += outside_own_bytes(&run->devices[i].outside);
    engine_set(engine, &run->outside, outside, 0);
    if (!device->overhead.is_read)
        update_unexplained(engine);
}

static void play_process(struct engine *engine, const struct event *event) {
    uint64_t key = event->pid * TRACE_MAX_DEVICES + event->device;
    if (hmgeti(engine->known_processes, key) < 0) {
        arrput(engine->run.processes, ((struct process_history){event->pid, (uint32_t)event->device,
                                                                (uint32_t)event->name, NULL}));
        hmput(engine->known_processes, key, (uint32_t)arrlen(engine->run.processes));
    }
    struct process_history *process =
        &engine->run.processes[hmget(engine->known_processes, key) - 1];
    arrput(process->use, ((struct use_sample){event->time_ns, MIN(event->bytes, TRACE_MAX_BYTES)}));
}

void play_sample(struct engine *engine, const struct event *event) {
    struct device_history *history = &engine->run.devices[event->device];
    bool is_whole_device = event->kind == EVENT_DEVICE_SAMPLE;
    if (event->kind == EVENT_PROCESS_SAMPLE && engine->keeps_processes) {
        play_process(engine, event);
    } else if (event->kind == EVENT_READING) {
        play_reading(engine, event);
    } else if (event->kind == EVENT_DEVICE_FREE) {
        history->outside.knows_free = true;
        history->outside.free_bytes = event->free_bytes;
    } else {
        play_use(engine, event);
    }
    if (is_whole_device && engine->keeps_samples)
        arrput(history->use, ((struct use_sample){event->time_ns, event->bytes}));
    if (engine->timeline)
        timeline_note_device(engine, (uint32_t)event->device, is_whole_device ? event->bytes : 0);
}
