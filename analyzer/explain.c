#include "analyzer/explain.h"

#include "analyzer/diagnoses/diagnoses.h"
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

static void judge(const struct replay *replays, const struct survey *survey,
                  struct report *report) {
    struct evidence evidence = {.run = &replays[survey->phase_count - 1]};
    for (size_t i = main_loop_counts(survey) ? 0 : 1; i < survey->phase_count; i++)
        growth_find(&replays[i], &evidence.growth);
    evidence.hidden = hidden_growth_find(&evidence.growth);
    summarize(replays, survey->phase_count, report);
    diagnose(&evidence, report);
    conclude(&evidence, report);
    arrfree(evidence.hidden);
    growth_deinit(&evidence.growth);
}

bool explain(struct input input, struct report *report, struct error *error) {
    *report = (struct report){0};
    report->path = text_format(&report->texts, "%s", input.trace ?: input.logs[0]);
    struct trace *trace = input_open(input, error);
    if (!trace)
        return false;
    AUTO_FREE struct site *sites = sites_create(trace);
    AUTO_FREE struct replay *replays = zeroed_array(MAX_PHASES, sizeof *replays);
    struct survey survey;
    bool is_read = survey_trace(trace, sites, &survey, error);
    for (size_t i = 0; i < survey.phase_count && is_read; i++)
        is_read = replay_phase(&replays[i], trace, sites, &survey, i, error);
    if (is_read)
        judge(replays, &survey, report);
    for (size_t i = 0; i < MAX_PHASES; i++)
        replay_deinit(&replays[i]);
    survey_deinit(&survey);
    trace_close(trace);
    return is_read;
}
