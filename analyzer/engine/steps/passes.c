#include "analyzer/engine/steps/passes.h"

#include "analyzer/base/containers.h"
#include "analyzer/engine/steps/candidate.h"

// More than two passes through any model make.
#define MAX_VISITS 100000

// A stack, in one instance of a layer.
struct layer_place {
    uint64_t key;
    uint64_t visits;
};

// A line that calls a model, on one device.
struct model_call {
    uint64_t key;
    uint64_t arrivals;
    uint64_t passes;
    uint64_t blocks;
};

// A pass begins when the job arrives in the model, or makes the pass's first block again. A
// recording may begin among the layers, so a second arrival cancels the repeats before it.
static void follow_passes(struct passes *passes, const struct event *event,
                          const struct stack_info *info) {
    // A free does not say which device it is on.
    if (event->kind == EVENT_FREE && !info->module_entry)
        passes->open[passes->last_device].entry = 0;
    if (event->kind != EVENT_ALLOC || event->segment)
        return;
    struct open_pass *pass = &passes->open[event->device];
    passes->last_device = event->device;
    bool arrives = pass->entry != info->module_entry;
    bool repeats = event->stack == pass->first_stack && event->stack != pass->last_stack;
    *pass =
        (struct open_pass){info->module_entry, arrives ? (uint32_t)event->stack : pass->first_stack,
                           (uint32_t)event->stack};
    if (!info->module_entry)
        return;
    uint64_t key = event->device << 32 | info->module_entry;
    if (hmgeti(passes->calls, key) < 0)
        hmputs(passes->calls, (struct model_call){.key = key});
    struct model_call *call = hmgetp(passes->calls, key);
    passes->blocks_in_repeated_calls -= call->passes >= LEAST_STEPS ? call->blocks : 0;
    call->arrivals += arrives;
    call->passes = arrives && call->arrivals == 2 ? 2 : call->passes + (arrives || repeats);
    call->blocks++;
    passes->blocks_in_calls++;
    passes->blocks_in_repeated_calls += call->passes >= LEAST_STEPS ? call->blocks : 0;
}

void passes_add(struct passes *passes, const struct event *event, const struct stack_info *info) {
    if (!info->has_python || info->in_loading ||
        MAX(passes->visits, passes->blocks_in_calls) >= MAX_VISITS)
        return;
    if (!passes->visits && !event->instance)
        follow_passes(passes, event, info);
    if (event->kind != EVENT_ALLOC || !event->instance)
        return;
    uint64_t key = hash_with(hash_with(0, event->stack), event->instance);
    if (key == passes->last_key)
        return;
    passes->last_key = key;
    passes->visits++;
    if (hmgeti(passes->places, key) < 0)
        hmputs(passes->places, (struct layer_place){.key = key});
    passes->repeated_places += ++hmgetp(passes->places, key)->visits == LEAST_STEPS;
}

void passes_deinit(struct passes *passes) {
    hmfree(passes->places);
    hmfree(passes->calls);
    *passes = (struct passes){0};
}

// A shared layer, or a line in a loop over layers, is visited often in one pass; but not more often
// than a few times for each other place.
bool passes_is_shallow(const struct passes *passes) {
    uint64_t places = hmlenu(passes->places);
    if (!places)
        return passes->blocks_in_repeated_calls * 2 < passes->blocks_in_calls &&
               passes->blocks_in_calls < MAX_VISITS;
    return places >= LEAST_STEPS && passes->repeated_places * 2 < places &&
           passes->visits < MIN(MAX_VISITS, places * LEAST_STEPS * 2);
}
