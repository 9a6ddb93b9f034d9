// Fills a summary's time bins, and takes the snapshots that a timeline's details show.
#include <math.h>

#include "analyzer/engine/state.h"

// There are at least as many bins as columns, and under twice as many; but for a few columns, more.
#define LEAST_BINS 4096
// For each device. They are evenly spread over the events.
#define MAX_SAMPLES 64

struct open_bin {
    struct snapshot most_allocated;
    struct snapshot most_used;
    uint64_t allocated;
    bool is_most_allocated_fresh; // but for the tensors, it is as the device is now
    int64_t used;
    uint64_t most_sampled;
};

struct timeline_state {
    uint64_t bin_limit;
    uint64_t index;  // of the open bin
    uint64_t end_ns; // of that
    bool is_in_view;
    uint64_t open_devices; // a bit each
    struct open_bin open[TRACE_MAX_DEVICES];
    uint64_t events;
    uint64_t sample_mask; // a sample is taken when the count of events has none of these bits
};

struct timeline_state *timeline_state_create(struct engine *engine) {
    struct timeline_state *state = zeroed_array(1, sizeof *state);
    struct view view = engine->run.contents.view;
    state->bin_limit = MAX(2 * view.columns, LEAST_BINS);
    state->end_ns = engine->run.bins.from_ns = view.from_ns;
    engine->run.bins.bin_ns = 1;
    return state;
}

static struct memory_state state_of(const struct engine *engine, uint32_t device,
                                    const struct snapshot *snapshot) {
    double lines[LINE_LIMIT];
    snapshot_lines(snapshot, &engine->run.trace->devices[device], engine->has_driver_calls, lines);
    struct memory_state state = {.tick = snapshot->tick,
                                 .allocated = usage_allocated(&snapshot->usage),
                                 .reserved = usage_reserved(&snapshot->usage),
                                 .used = lines[LINE_USED]};
    memcpy(state.layers, lines, sizeof state.layers);
    return state;
}

static void close_bins(const struct engine *engine, struct time_bins *bins) {
    const struct timeline_state *state = engine->timeline;
    for (uint64_t devices = state->open_devices; devices;) {
        uint32_t device = take_bit(&devices);
        const struct open_bin *open = &state->open[device];
        struct snapshot now = device_now(engine, device, 0);
        struct memory_state most_used = state_of(engine, device, &open->most_used);
        struct memory_bin bin = {
            state->index, state_of(engine, device, &open->most_allocated),
            state_of(engine, device, &now), most_used.reserved,
            open->most_sampled ? fmax(most_used.used, (double)open->most_sampled) : most_used.used};
        arrput(bins->memory[device], bin);
    }
}

void timeline_summarize(const struct engine *engine, struct time_bins *bins) {
    close_bins(engine, bins);
}

static void merge_memory(struct memory_bin *bin, const struct memory_bin *later) {
    if (later->most_allocated.allocated >= bin->most_allocated.allocated)
        bin->most_allocated = later->most_allocated;
    bin->last = later->last;
    bin->most_reserved = MAX(bin->most_reserved, later->most_reserved);
    bin->most_used = fmax(bin->most_used, later->most_used);
}

static void merge_lanes(struct lane_bin *bin, const struct lane_bin *later) {
    struct lane_bin earlier = *bin;
    *bin = *later;
    bin->count += earlier.count;
    bin->start_ns = MIN(earlier.start_ns, later->start_ns);
}

#define WIDEN(bins, shift, merge) \
    do { \
        size_t kept = 0; \
        FOR_EACH (bin, bins) { \
            bin->index >>= (shift); \
            if (kept && (bins)[kept - 1].index == bin->index) \
                merge(&(bins)[kept - 1], bin); \
            else \
                (bins)[kept++] = *bin; \
        } \
        arrsetlen(bins, kept); \
    } while (0)

static void widen(struct time_bins *bins, unsigned shift) {
    bins->bin_ns <<= shift;
    for (size_t device = 0; device < TRACE_MAX_DEVICES; device++)
        WIDEN(bins->memory[device], shift, merge_memory);
    for (size_t lane = 0; lane < LANE_LIMIT; lane++)
        WIDEN(bins->lanes[lane], shift, merge_lanes);
}

COLD static void open_next_bin(struct engine *engine, uint64_t time_ns) {
    struct timeline_state *state = engine->timeline;
    struct time_bins *bins = &engine->run.bins;
    if (!state->is_in_view) {
        state->is_in_view = true;
        for (uint32_t device = 0; device < engine->device_count; device++)
            timeline_note_device(engine, device, 0);
    }
    close_bins(engine, bins);
    state->open_devices = 0;
    uint64_t to_ns = engine->run.contents.view.to_ns;
    if ((to_ns && time_ns > to_ns) || engine->teardown.is_certain) {
        state->is_in_view = false;
        state->end_ns = UINT64_MAX;
        return;
    }
    unsigned shift = 0;
    while ((time_ns - bins->from_ns) / bins->bin_ns >> shift >= state->bin_limit)
        shift++;
    if (shift)
        widen(bins, shift);
    state->index = (time_ns - bins->from_ns) / bins->bin_ns;
    state->end_ns =
        MIN(bins->from_ns + (state->index + 1) * bins->bin_ns, to_ns ? to_ns + 1 : UINT64_MAX);
}

COLD void timeline_note_device(struct engine *engine, uint32_t device, uint64_t sampled_bytes) {
    struct timeline_state *state = engine->timeline;
    if (!state->is_in_view)
        return;
    const struct device_state *now = &engine->devices[device];
    const struct overhead *overhead = &now->overhead;
    struct open_bin *open = &state->open[device];
    bool is_new = !(state->open_devices & 1ULL << device);
    int64_t used = (int64_t)(now->totals.reserved + now->totals.framework_library) +
                   overhead->rounding_bytes - overhead->managed_bytes + overhead->hidden_bytes +
                   overhead->other_process_bytes;
    state->open_devices |= 1ULL << device;
    open->most_sampled = MAX(is_new ? 0 : open->most_sampled, sampled_bytes);
    open->is_most_allocated_fresh = is_new || now->totals.allocated >= open->allocated;
    if (open->is_most_allocated_fresh) {
        open->allocated = now->totals.allocated;
        open->most_allocated = device_now(engine, device, 0);
    }
    if (is_new || used > open->used || (sampled_bytes && used == open->used)) {
        open->used = used;
        open->most_used = device_now(engine, device, 0);
    }
}

void timeline_note_tensor(struct engine *engine, uint32_t device) {
    struct timeline_state *state = engine->timeline;
    struct open_bin *open = &state->open[device];
    uint64_t allocated = engine->devices[device].totals.allocated;
    if (!(state->open_devices & 1ULL << device) ||
        (allocated > open->allocated && !open->is_most_allocated_fresh)) {
        timeline_note_device(engine, device, 0);
    } else if (allocated > open->allocated) {
        open->allocated = allocated;
        open->most_allocated.tick = engine->now.tick;
        open->most_allocated.usage.bytes[ACCOUNT_POOL] =
            engine->memory.devices[device].bytes[ACCOUNT_POOL];
    }
}

static enum lane lane_of(const struct event *event) {
    switch (event->kind) {
    case EVENT_LAUNCH:
    case EVENT_GRAPH_LAUNCH:
        return LANE_KERNELS;
    case EVENT_RANGE_BEGIN:
    case EVENT_MARK:
        return LANE_RANGES;
    case EVENT_COMPILE:
        return event->engine == ENGINE_MODULE || event->outcome != COMPILE_DONE ? LANE_LIMIT
                                                                                : LANE_COMPILES;
    case EVENT_FAILURE:
        return event->segment ? LANE_RETRIES : LANE_FAILURES;
    default:
        return LANE_LIMIT;
    }
}

static void add_to_lane(struct engine *engine, const struct event *event, enum lane lane) {
    uint64_t device = engine->run.contents.view.device;
    if (device != ALL_DEVICES && device != event->device &&
        (event->kind == EVENT_LAUNCH || event->kind == EVENT_FAILURE))
        return;
    struct lane_bin **bins = &engine->run.bins.lanes[lane];
    struct lane_bin bin = {
        engine->timeline->index,
        1,
        event->duration_ns ? event->time_ns - MIN(event->time_ns, event->duration_ns) : UINT64_MAX,
        (uint32_t)event->name,
        (uint32_t)event->stack,
        event->bytes};
    if (arrlen(*bins) && arrlast(*bins).index == bin.index)
        merge_lanes(&arrlast(*bins), &bin);
    else
        arrput(*bins, bin);
}

COLD static void take_samples(struct engine *engine, uint64_t time_ns) {
    struct timeline_state *state = engine->timeline;
    bool is_full = arrlen(engine->devices->samples) == MAX_SAMPLES;
    if (is_full)
        state->sample_mask = 2 * state->sample_mask + 1;
    for (uint32_t id = 0; id < engine->device_count; id++) {
        struct snapshot **samples = &engine->devices[id].samples;
        // A device that came late has fewer, so they are thinned from the end.
        for (ptrdiff_t i = arrlen(*samples) - 1; is_full && i >= 0; i -= 2)
            arrdel(*samples, i);
        arrput(*samples, take_snapshot(engine, id, time_ns));
    }
}

void timeline_advance(struct engine *engine, const struct event *event) {
    struct timeline_state *state = engine->timeline;
    if (event->time_ns >= state->end_ns)
        open_next_bin(engine, event->time_ns);
    if (!state->is_in_view)
        return;
    enum lane lane = lane_of(event);
    if (lane != LANE_LIMIT)
        add_to_lane(engine, event, lane);
    if (engine->run.contents.view.has_details && !(state->events++ & state->sample_mask))
        take_samples(engine, event->time_ns);
}
