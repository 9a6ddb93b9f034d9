#include "analyzer/replay/pool_survey.h"

#include "analyzer/support/containers.h"

void pool_survey_init(struct pool_survey *survey, const struct trace *trace) {
    *survey =
        (struct pool_survey){.makes_segments = zeroed_array(trace->stack_count, sizeof(bool))};
}

void pool_survey_deinit(struct pool_survey *survey) {
    free(survey->makes_segments);
}

static struct recent_block *find(struct pool_survey *survey, uint64_t address) {
    for (struct recent_block *block = survey->recent; block < survey->recent + RECENT_BLOCKS;
         block++)
        if (address - block->address < block->bytes)
            return block;
    return NULL;
}

void pool_survey_add(struct pool_survey *survey, const struct event *event) {
    survey->has_samples |= event->kind == EVENT_POOL_SAMPLE;
    bool is_plain = event->origin == ORIGIN_PLAIN || event->origin == ORIGIN_MANAGED;
    bool is_inside = event->kind == EVENT_POOL_HEAP ||
                     (event->kind == EVENT_ALLOC && event->origin == ORIGIN_OTHER_POOL);
    if (event->kind == EVENT_ALLOC && is_plain && !event->segment) {
        survey->recent[survey->next++ % RECENT_BLOCKS] =
            (struct recent_block){event->address, event->bytes, (uint32_t)event->stack};
    } else if (is_inside || (event->kind == EVENT_FREE && is_plain)) {
        struct recent_block *block = find(survey, event->address);
        if (!block)
            return;
        survey->makes_segments[block->stack] |= is_inside && block->stack;
        block->bytes = 0;
    }
}
