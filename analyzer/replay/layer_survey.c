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

void layer_survey_add(struct layer_survey *survey, const struct event *event,
                      const struct site *site) {
    if (event->kind != EVENT_ALLOC || !event->instance || site->in_loading ||
        survey->visits >= MAX_VISITS)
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
}

// A shared layer, or a line in a loop over layers, is visited often in one pass; but not more often
// than a few times for each other place.
bool layer_survey_is_shallow(const struct layer_survey *survey) {
    uint64_t places = hmlenu(survey->places);
    return places >= LEAST_STEPS && survey->repeated_places * 2 < places &&
           survey->visits < MIN(MAX_VISITS, places * LEAST_STEPS * 2);
}
