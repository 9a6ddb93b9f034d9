#include "analyzer/engine/memory/failures.h"

// A dying job may still do a little, such as copy a checkpoint out; one that goes this far lived.
#define WORK_TO_SURVIVE 1000

static bool is_over(const struct failure *failure, const struct event *event, uint64_t work,
                    bool has_gone_on) {
    // A pool empties its cache and asks again; if that fails too, it says so itself.
    if (failure->is_segment)
        return work_in(event);
    if (event->kind == EVENT_ALLOC && event->device == failure->device &&
        event->origin != ORIGIN_PINNED && event->bytes >= failure->bytes)
        return true;
    return has_gone_on || ((event->kind == EVENT_LAUNCH || event->kind == EVENT_FOLD_SKIP) &&
                           work >= failure->work + WORK_TO_SURVIVE);
}

void failures_follow(struct failures *failures, const struct event *event, uint64_t work,
                     bool has_gone_on) {
    if (is_over(&failures->last, event, work, has_gone_on)) {
        failures->is_pending = false;
        ++*(failures->last.is_segment ? &failures->retries : &failures->survived);
    }
}
