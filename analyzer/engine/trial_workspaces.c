#include "analyzer/engine/trial_workspaces.h"

#include "analyzer/base/containers.h"
#include "schema/clock.h"

// A trial takes a few launches of each algorithm.
#define MOST_EVENTS 4096
#define LONGEST_NS (60 * NS_PER_SECOND)

static void keep(struct trial_workspace *trial, const struct event *event) {
    size_t size = event->address_count * sizeof *event->addresses;
    arrput(trial->waiting, *event);
    arrlast(trial->waiting).addresses =
        size ? memcpy(zeroed_array(size, 1), event->addresses, size) : NULL;
}

void trial_release(struct trial_workspace *trial, event_visitor *play, void *context) {
    FOR_EACH (event, trial->waiting) {
        if (play)
            play(context, event);
        free((void *)event->addresses);
    }
    arrfree(trial->waiting);
    *trial = (struct trial_workspace){0};
}

struct player {
    event_visitor *play;
    void *context;
    uint64_t address;
};

// Totals and samples of that time have the workspace in them.
static void play_without_workspace(void *context, const struct event *event) {
    const struct player *player = context;
    bool is_workspace = (event->kind == EVENT_ALLOC || event->kind == EVENT_FREE) &&
                        event->address == player->address;
    if (!is_workspace && event->kind != EVENT_POOL_TOTALS && event->kind != EVENT_READING &&
        event->kind != EVENT_DEVICE_SAMPLE && event->kind != EVENT_PROCESS_SAMPLE)
        player->play(player->context, event);
}

static bool is_plain_bytes(const struct trace *trace, const struct event *block) {
    const char *shape = trace->strings[block->signature];
    return *shape ? starts_with(shape, "uint8[") && !strchr(shape, ',') : true;
}

// Whether the events so far, with this one, can still be a trial.
static bool goes_on(struct trial_workspace *trial, const struct event *event,
                    const struct trace *trace) {
    const struct event *segment = trial->waiting;
    if (arrlen(trial->waiting) >= MOST_EVENTS || event->time_ns > segment->time_ns + LONGEST_NS)
        return false;
    if (event->kind == EVENT_ALLOC) {
        bool is_block = !trial->block && event->origin == ORIGIN_POOL &&
                        event->address == segment->address && is_plain_bytes(trace, event);
        trial->block = is_block ? arrlen(trial->waiting) : trial->block;
        return is_block;
    }
    if (event->kind == EVENT_FREE && event->origin == ORIGIN_POOL)
        return trial->is_freed =
                   trial->block && !trial->is_freed && event->address == segment->address;
    return event->kind != EVENT_FAILURE && event->kind != EVENT_TEARDOWN &&
           event->kind != EVENT_SCRIPT_END && !(trial->is_freed && is_work(event));
}

void trial_add(struct trial_workspace *trial, const struct event *event, const struct trace *trace,
               const struct stack_info *stacks, event_visitor *play, void *context) {
    if (trial->waiting && !goes_on(trial, event, trace))
        trial_release(trial, play, context);
    if (!trial_may_include(trial, event)) {
        play(context, event);
        return;
    }
    keep(trial, event);
    uint64_t address = trial->waiting->address;
    if (!trial->is_freed || event->kind != EVENT_FREE || event->origin == ORIGIN_POOL ||
        event->address != address)
        return;
    uint32_t made_at = trace->stacks[stacks[trial->waiting->stack].own].frame;
    if (made_at == trace->stacks[stacks[event->stack].own].frame)
        trial_release(trial, play_without_workspace, &(struct player){play, context, address});
    else
        trial_release(trial, play, context);
}
