#include "analyzer/replay/layer_survey.h"

#include "analyzer/replay/step_survey.h"
#include "analyzer/support/containers.h"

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
static void follow_passes(struct layer_survey *survey, const struct event *event,
                          const struct site *site) {
    // A free does not say which device it is on.
    if (event->kind == EVENT_FREE && !site->module_entry)
        survey->passes[survey->last_device].entry = 0;
    if (event->kind != EVENT_ALLOC || event->segment)
        return;
    struct open_pass *pass = &survey->passes[event->device];
    survey->last_device = event->device;
    bool arrives = pass->entry != site->module_entry;
    bool repeats = event->stack == pass->first_stack && event->stack != pass->last_stack;
    *pass =
        (struct open_pass){site->module_entry, arrives ? (uint32_t)event->stack : pass->first_stack,
                           (uint32_t)event->stack};
    if (!site->module_entry)
        return;
    uint64_t key = event->device << 32 | site->module_entry;
    if (hmgeti(survey->calls, key) < 0)
        hmputs(survey->calls, (struct model_call){.key = key});
    struct model_call *call = hmgetp(survey->calls, key);
    survey->blocks_in_repeated_calls -= call->passes >= LEAST_STEPS ? call->blocks : 0;
    call->arrivals += arrives;
    call->passes = arrives && call->arrivals == 2 ? 2 : call->passes + (arrives || repeats);
    call->blocks++;
    survey->blocks_in_calls++;
    survey->blocks_in_repeated_calls += call->passes >= LEAST_STEPS ? call->blocks : 0;
}

void layer_survey_add(struct layer_survey *survey, const struct event *event,
                      const struct site *site) {
    if (!site->has_python || site->in_loading ||
        MAX(survey->visits, survey->blocks_in_calls) >= MAX_VISITS)
        return;
    if (!survey->visits && !event->instance)
        follow_passes(survey, event, site);
    uint64_t key = hash_with(hash_with(0, event->stack), event->instance);
    if (event->kind != EVENT_ALLOC || !event->instance || key == survey->last_key)
        return;
    survey->last_key = key;
    survey->visits++;
    if (hmgeti(survey->places, key) < 0)
        hmputs(survey->places, (struct layer_place){.key = key});
    survey->repeated_places += ++hmgetp(survey->places, key)->visits == LEAST_STEPS;
}

void layer_survey_deinit(struct layer_survey *survey) {
    hmfree(survey->places);
    hmfree(survey->calls);
}

// A shared layer, or a line in a loop over layers, is visited often in one pass; but not more often
// than a few times for each other place.
bool layer_survey_is_shallow(const struct layer_survey *survey) {
    uint64_t places = hmlenu(survey->places);
    if (!places)
        return survey->blocks_in_repeated_calls * 2 < survey->blocks_in_calls &&
               survey->blocks_in_calls < MAX_VISITS;
    return places >= LEAST_STEPS && survey->repeated_places * 2 < places &&
           survey->visits < MIN(MAX_VISITS, places * LEAST_STEPS * 2);
}
