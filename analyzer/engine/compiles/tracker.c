#include "analyzer/engine/compiles/tracker.h"

#include <ctype.h>

#include "analyzer/base/containers.h"

#define MAX_CHECKPOINTS 128
// Compiles nest a few deep. More than this are open only where their ends were lost.
#define MAX_OPEN_SPANS 64
// Names can be new every time, and such compiles make no groups.
#define MAX_GROUPS 16384

struct open_span {
    uint64_t thread;
    enum compile_engine engine;
    uint32_t span; // made when first needed
};

struct known_group {
    struct compile_key key;
    uint32_t value;
};

void compiles_init(struct compile_tracker *tracker, struct summary *run) {
    *tracker = (struct compile_tracker){.run = run};
    arrput(tracker->span_groups, 0);
}

void compiles_deinit(struct compile_tracker *tracker) {
    hmfree(tracker->known);
    arrfree(tracker->open);
    arrfree(tracker->span_groups);
    arrfree(tracker->frame_groups);
}

void compiles_begin(struct compile_tracker *tracker, const struct event *event,
                    enum compile_engine engine) {
    if (arrlen(tracker->open) == MAX_OPEN_SPANS)
        arrdel(tracker->open, 0);
    arrput(tracker->open, ((struct open_span){event->thread, engine, 0}));
}

static struct open_span *outermost_span(const struct compile_tracker *tracker, uint64_t thread) {
    FOR_EACH (open, tracker->open)
        if (open->thread == thread)
            return open;
    return NULL;
}

static uint32_t close_span(struct compile_tracker *tracker, uint64_t thread,
                           enum compile_engine engine) {
    for (ptrdiff_t i = arrlen(tracker->open); i-- > 0;) {
        struct open_span open = tracker->open[i];
        if (open.thread == thread && open.engine == engine) {
            arrdel(tracker->open, i);
            return open.span;
        }
    }
    return 0;
}

uint32_t compiles_end_capture(struct compile_tracker *tracker, uint64_t thread) {
    return close_span(tracker, thread, ENGINE_CUDA_GRAPH);
}

static uint32_t new_span(struct compile_tracker *tracker, uint32_t group) {
    arrput(tracker->span_groups, group);
    return (uint32_t)arrlen(tracker->span_groups) - 1;
}

static uint32_t users_frame(const struct compile_tracker *tracker, uint64_t stack) {
    return tracker->run->trace->stacks[tracker->run->stacks[stack].own].frame;
}

static uint64_t name_family(const char *name, enum compile_engine engine) {
    size_t size = strlen(name);
    bool is_generated = framework_of(engine)->numbers_its_kernels;
    uint64_t family = 0;
    for (size_t i = 0; i < size; i++)
        if (!is_generated || !isdigit((unsigned char)name[i]))
            family = hash_with(family, (unsigned char)name[i]);
    return family;
}

static struct compile_group *find_group(struct compile_tracker *tracker,
                                        const struct event *event) {
    struct compile_group **groups = &tracker->run->compiles.groups;
    struct compile_key key = {
        (uint32_t)event->engine, users_frame(tracker, event->stack),
        name_family(tracker->run->trace->strings[event->name], event->engine)};
    if (hmgeti(tracker->known, key) >= 0)
        return &(*groups)[hmget(tracker->known, key)];
    if (arrlen(*groups) == MAX_GROUPS)
        return NULL;
    hmput(tracker->known, key, (uint32_t)arrlen(*groups));
    arrput(*groups, ((struct compile_group){.key = key,
                                            .stack = (uint32_t)event->stack,
                                            .name = (uint32_t)event->name,
                                            .device = (uint32_t)event->device,
                                            .checkpoint_stride = 1}));
    return &arrlast(*groups);
}

static void add_checkpoint(struct compile_group *group, struct checkpoint point) {
    group->last = point;
    if ((point.count - 1) % group->checkpoint_stride)
        return;
    if (arrlen(group->checkpoints) == MAX_CHECKPOINTS) {
        for (size_t i = 0; i < MAX_CHECKPOINTS / 2; i++)
            group->checkpoints[i] = group->checkpoints[2 * i];
        arrsetlen(group->checkpoints, MAX_CHECKPOINTS / 2);
        group->checkpoint_stride *= 2;
    }
    arrput(group->checkpoints, point);
}

static void note_change(const struct trace *trace, struct compile_group *group,
                        const struct event *event, uint64_t structure) {
    struct change change = {group->last_signature, (uint32_t)event->signature,
                            (uint32_t)event->reason, event->instance > group->newest_instance};
    enum cause cause = cause_of(trace, event->engine, change);
    if (structure)
        cause = structure == group->last_structure ? CAUSE_SAME : CAUSE_SHAPE;
    if (group->last.count) {
        group->votes[cause]++;
        group->examples[cause] = change;
    }
    group->last_signature = change.new_signature;
    group->newest_instance = MAX(group->newest_instance, event->instance);
    group->last_structure = structure;
}

// The load of what has just been compiled, as after NVRTC or Triton.
static bool completes_latest(const struct compile_tracker *tracker, const struct event *event,
                             uint64_t work) {
    if (!tracker->latest.group || tracker->latest.thread != event->thread ||
        tracker->latest.work != work)
        return false;
    enum compile_engine latest =
        tracker->run->compiles.groups[tracker->latest.group - 1].key.engine;
    return (event->engine == ENGINE_MODULE || event->engine == ENGINE_JIT) &&
           latest != ENGINE_MODULE && latest != ENGINE_CUDA_GRAPH && latest != event->engine;
}

static void count_outermost(struct compiles *totals, const struct event *event, uint64_t tick) {
    if (event->engine != ENGINE_MODULE)
        arrput(totals->ticks, tick);
    totals->graphs += framework_of(event->engine)->compiles_graphs ? MAX(event->count, 1) : 0;
}

uint32_t compiles_add(struct compile_tracker *tracker, const struct event *event,
                      struct capture capture, uint64_t tick, uint64_t work) {
    struct compiles *totals = &tracker->run->compiles;
    uint32_t span = event->engine == ENGINE_CUDA_GRAPH
                        ? capture.span
                        : close_span(tracker, event->thread, event->engine);
    if (event->outcome == COMPILE_ABANDONED)
        return 0;
    uint64_t duration_ns = event->duration_ns + capture.duration_ns;
    bool is_done = event->outcome == COMPILE_DONE;
    totals->engines[event->engine].count += event->outcome != COMPILE_REFUSED;
    totals->engines[event->engine].duration_ns += duration_ns;
    if (outermost_span(tracker, event->thread))
        return 0;
    totals->duration_ns += duration_ns;
    totals->busy_ns += MIN(duration_ns, event->time_ns);
    if (completes_latest(tracker, event, work)) {
        totals->groups[tracker->latest.group - 1].duration_ns += duration_ns;
        return 0;
    }
    if (is_done)
        count_outermost(totals, event, tick);
    struct compile_group *group = find_group(tracker, event);
    if (!group)
        return 0;
    group->was_refused |= event->outcome == COMPILE_REFUSED;
    group->duration_ns += duration_ns;
    if (!is_done)
        return 0;

    note_change(tracker->run->trace, group, event, capture.structure);
    uint64_t idle_ns = event->time_ns - MIN(event->time_ns, totals->busy_ns);
    add_checkpoint(group, (struct checkpoint){group->last.count + 1, tick, work + totals->log_lines,
                                              MAX(idle_ns, group->last.idle_ns), event->time_ns,
                                              event->host_bytes});
    group->graph_launches = tracker->run->counts.of_kind[EVENT_GRAPH_LAUNCH];
    uint32_t number = (uint32_t)(group - totals->groups) + 1;
    if (span)
        tracker->span_groups[span] = number;
    if (event->engine != ENGINE_MODULE) {
        EXTEND(tracker->frame_groups, group->key.frame + 1);
        tracker->frame_groups[group->key.frame] = number;
    }
    tracker->latest = (typeof(tracker->latest)){number, event->thread, work};
    return number;
}

struct compile_birth compiles_birth(struct compile_tracker *tracker, const struct event *event,
                                    uint32_t shown_stack, uint64_t work) {
    struct compile_birth birth = {0};
    if (!arrlen(tracker->open) && !tracker->frame_groups && event->object != OBJECT_MODULE)
        return birth;
    struct open_span *open = outermost_span(tracker, event->thread);
    // A compiler may have threads of its own, which run no Python.
    if (!open && arrlen(tracker->open) && shown_stack != event->stack)
        open = tracker->open;
    if (open)
        birth.span = open->span = open->span ?: new_span(tracker, 0);
    else if (event->object == OBJECT_MODULE && tracker->latest.group &&
             tracker->latest.work == work)
        birth.span = new_span(tracker, tracker->latest.group);
    uint32_t frame = tracker->frame_groups ? users_frame(tracker, shown_stack) : 0;
    if (frame < arrlenu(tracker->frame_groups) && (birth.latest = tracker->frame_groups[frame]))
        birth.latest_tick = tracker->run->compiles.groups[birth.latest - 1].last.tick;
    return birth;
}
