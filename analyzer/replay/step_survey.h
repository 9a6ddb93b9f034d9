// Watches a run's events and picks what its steps are: named NVTX ranges, or optimizer steps, or
// else whatever repeats.
#pragma once

#include "analyzer/replay/steps.h"

// Fewer repeats than this are not a loop.
#define LEAST_STEPS 3

struct step_survey;

struct step_survey *step_survey_create(const struct trace *trace, const struct site *sites);
void step_survey_destroy(struct step_survey *survey);

// `work` is how much work the job has done before this event.
void step_survey_add(struct step_survey *survey, const struct event *event, uint64_t work);

struct step_choice {
    struct step_marker marker;
    uint64_t steps;
    uint64_t last_work;   // where the last step starts
    bool has_only_layers; // there are no steps, only a pass or two through a model
};

struct step_choice step_survey_choose(struct step_survey *survey);
