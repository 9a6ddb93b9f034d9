#include "analyzer/explain.h"

#include "analyzer/diagnoses/card_use.h"
#include "analyzer/diagnoses/diagnoses.h"
#include "analyzer/diagnoses/imported.h"
#include "analyzer/diagnoses/summary.h"
#include "analyzer/diagnoses/verdict.h"
#include "analyzer/support/containers.h"

// Growth in an unnamed loop is over if the job then does this share of its work elsewhere: that
// loop was loading or warming up. Growth in a training loop always counts.
#define TAIL_THAT_SUPERSEDES (1.0 / 3)

static bool main_loop_counts(const struct survey *survey) {
    enum step_source source = survey->phases[0].marker.source;
    if (survey->phase_count == 1 || source == STEPS_RANGE || source == STEPS_OPTIMIZER)
        return true;
    double tail = (double)(survey->work - survey->phases[0].end_work);
    return tail < TAIL_THAT_SUPERSEDES * (double)survey->work;
}

void explain_recording(const struct recording *recording, struct report *report) {
    const struct replay *replays = recording->replays;
    const struct survey *survey = &recording->survey;
    *report = (struct report){0};
    report->path = text_format(&report->texts, "%s", recording->path);
    struct evidence evidence = {.run = &replays[survey->phase_count - 1], .stock = replays};
    for (size_t i = main_loop_counts(survey) ? 0 : 1; i < survey->phase_count; i++)
        growth_find(&replays[i], &evidence.growth);
    evidence.hidden = hidden_growth_find(&evidence.growth);
    summarize(replays, survey->phase_count, report);
    if (trace_is_from(recording->trace, SOURCE_SMI)) {
        card_use_explain(evidence.run, report);
    } else {
        diagnose(&evidence, report);
        conclude(&evidence, report);
    }
    imported_add_largest(evidence.stock, report);
    imported_trim(evidence.run, report);
    arrfree(evidence.hidden);
    growth_deinit(&evidence.growth);
}

static bool check_moments(const struct replay *replay, struct error *error) {
    const struct inventories *inventories = &replay->inventories;
    for (size_t i = 0; i < arrlenu(inventories->wishes.moments); i++) {
        struct wished_moment wish = inventories->wishes.moments[i];
        if (inventories->have_come[i])
            continue;
        if (!wish.is_step)
            return fail(error, "--at %g s is past the run's end, at %.3f s",
                        (double)wish.time_ns / NS_PER_SECOND,
                        (double)replay->duration_ns / NS_PER_SECOND);
        if (!replay_has_steps(replay))
            return fail(error, "the run has no steps. Give --at a time, such as 2.5s");
        return fail(error, "--at step %s is past the run's last, %s", as_count(wish.step).text,
                    as_count(replay->makers.windows.steps).text);
    }
    return true;
}

bool explain_and_keep(struct input input, const struct wished_moment *moments,
                      struct recording *recording, struct report *report, struct error *error) {
    *report = (struct report){0};
    bool is_read = recording_read(recording, input, (struct wishes){.moments = moments}, error) &&
                   check_moments(recording->replays, error);
    if (is_read)
        explain_recording(recording, report);
    return is_read;
}

bool explain(struct input input, const struct wished_moment *moments, struct report *report,
             struct error *error) {
    struct recording recording;
    bool is_read = explain_and_keep(input, moments, &recording, report, error);
    recording_deinit(&recording);
    return is_read;
}
