#include "analyzer/replay/failures.h"

#include "analyzer/replay/progress.h"

// A dying job may still do a little, such as copy a checkpoint out; one that goes this far lived.
#define STEPS_TO_SURVIVE 2
#define WORK_TO_SURVIVE 1000

static bool is_over(const struct failure *failure, const struct event *event,
                    const struct failure *now, bool has_steps) {
    // A pool empties its cache and asks again; if that fails too, it says so itself.
    if (failure->is_segment)
        return work_in(event);
    if (event->kind == EVENT_ALLOC && event->device == failure->device &&
        event->origin != ORIGIN_PINNED && event->bytes >= failure->bytes)
        return true;
    return (has_steps && now->step >= failure->step + STEPS_TO_SURVIVE) ||
           ((event->kind == EVENT_LAUNCH || event->kind == EVENT_FOLD_SKIP) &&
            now->work >= failure->work + WORK_TO_SURVIVE);
}

bool failures_apply(struct failures *failures, const struct event *event, const struct failure *now,
                    bool has_steps) {
    bool is_on_device = event->origin != ORIGIN_PINNED && event->origin != ORIGIN_VIRTUAL_HOST;
    if (event->kind == EVENT_FAILURE && is_on_device) {
        failures->last = *now;
        return failures->is_pending = true;
    }
    if (failures->is_pending && is_over(&failures->last, event, now, has_steps)) {
        failures->is_pending = false;
        ++*(failures->last.is_segment ? &failures->retries : &failures->survived);
    }
    return false;
}
