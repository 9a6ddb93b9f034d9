#include "analyzer/engine/steps/candidate.h"

// Besides the last two. Up to this many steps, a leader knows where each began.
#define LEADER_STARTS 8192
#define OTHER_STARTS 128

static bool is_on_stride(const struct candidate *candidate, const struct step_start *start) {
    return !((start->step - 1) & candidate->stride_mask);
}

static void halve(struct candidate *candidate) {
    size_t count = arrlenu(candidate->starts);
    size_t kept = 0;
    candidate->stride_mask = 2 * candidate->stride_mask + 1;
    for (size_t i = 0; i < count; i++)
        if (i + 2 >= count || is_on_stride(candidate, &candidate->starts[i]))
            candidate->starts[kept++] = candidate->starts[i];
    arrsetlen(candidate->starts, kept);
}

void candidate_add_step(struct candidate **slot, struct position *now) {
    struct candidate *candidate = *slot = *slot ?: zeroed_array(1, sizeof **slot);
    struct step_start start = {++candidate->count, now->tick, now->time_ns};
    candidate->last_work = now->work;
    size_t count = arrlenu(candidate->starts);
    if (count >= 2 && !is_on_stride(candidate, &candidate->starts[count - 2])) {
        candidate->starts[count - 2] = candidate->starts[count - 1];
        candidate->starts[count - 1] = start;
    } else {
        arrput(candidate->starts, start);
        if (count >= (candidate->has_led ? LEADER_STARTS : OTHER_STARTS) + 2)
            halve(candidate);
    }
    FOR_EACH (request, now->requests)
        if (request->is_step && request->step == candidate->count)
            arrput(now->arrivals, ((struct arrival){candidate, (size_t)(request - now->requests)}));
}

void candidate_destroy(struct candidate *candidate) {
    if (candidate)
        arrfree(candidate->starts);
    free(candidate);
}
