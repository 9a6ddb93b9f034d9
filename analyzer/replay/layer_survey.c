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

// A recording may begin inside a loop over layers, so once there is a second pass, what repeated in
// the first is forgotten.
static void follow_passes(struct layer_survey *survey, const struct event *event,
                          const struct site *site) {
    if (!site->in_module)
        survey->opening = 0;
    if (event->kind != EVENT_ALLOC || event->segment || !site->in_module)
        return;
    bool is_repeat = event->stack == survey->opening && event->stack != survey->last_key;
    survey->last_key = event->stack;
    if (survey->opening && !is_repeat)
        return;
    if (!survey->opening && ++survey->passes == 2)
        survey->most_repeats = survey->openings[0].visits = 1;
    survey->opening = (uint32_t)event->stack;
    if (hmgeti(survey->openings, event->stack) < 0)
        hmputs(survey->openings, (struct layer_place){.key = event->stack});
    uint64_t repeats = ++hmgetp(survey->openings, event->stack)->visits;
    survey->most_repeats = MAX(survey->most_repeats, repeats);
}

void layer_survey_add(struct layer_survey *survey, const struct event *event,
                      const struct site *site) {
    if (!site->has_python || site->in_loading || survey->visits >= MAX_VISITS)
        return;
    if (!survey->visits && !event->instance)
        follow_passes(survey, event, site);
    if (event->kind != EVENT_ALLOC || !event->instance)
        return;
    uint64_t key = hash_with(hash_with(0, event->stack), event->instance);
    if (key == survey->last_key)
        return;
    survey->last_key = key;
    survey->visits++;
    if (hmgeti(survey->places, key) < 0)
        hmputs(survey->places, (struct layer_place){.key = key});
    survey->repeated_places += ++hmgetp(survey->places, key)->visits == LEAST_STEPS;
}

void layer_survey_deinit(struct layer_survey *survey) {
    hmfree(survey->places);
    hmfree(survey->openings);
}

// A shared layer, or a line in a loop over layers, is visited often in one pass; but not more often
// than a few times for each other place.
bool layer_survey_is_shallow(const struct layer_survey *survey) {
    uint64_t places = hmlenu(survey->places);
    if (!places)
        return survey->passes && survey->most_repeats < LEAST_STEPS;
    return places >= LEAST_STEPS && survey->repeated_places * 2 < places &&
           survey->visits < MIN(MAX_VISITS, places * LEAST_STEPS * 2);
}
