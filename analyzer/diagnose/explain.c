#include "analyzer/diagnose/explain.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/card_use.h"
#include "analyzer/diagnose/imported.h"
#include "analyzer/diagnose/kinds/diagnoses.h"
#include "analyzer/diagnose/run_facts.h"
#include "analyzer/diagnose/verdict.h"

// Growth in an unnamed loop is over if the job then does this share of its work elsewhere: that
// loop was loading or warming up. Growth in a training loop always counts.
#define TAIL_THAT_SUPERSEDES (1.0 / 3)

static bool main_loop_counts(const struct summary *run) {
    enum step_source source = run->loops->source;
    if (run->loop_count == 1 || source == STEPS_RANGE || source == STEPS_OPTIMIZER)
        return true;
    return (double)(run->work - run->loops->end_work) < TAIL_THAT_SUPERSEDES * (double)run->work;
}

void explain(const struct summary *run, struct report *report) {
    *report = (struct report){0};
    report->path = text_format(&report->texts, "%s", run->path);
    struct evidence evidence = {.run = run};
    for (size_t i = main_loop_counts(run) ? 0 : 1; i < run->loop_count; i++)
        growth_find(&run->loops[i], &evidence.growth);
    evidence.hidden = hidden_growth_find(&evidence.growth);
    run_facts_add(run, report);
    if (trace_is_from(run->trace, SOURCE_SMI)) {
        card_use_explain(run, report);
    } else {
        diagnose(&evidence, report);
        conclude(&evidence, report);
    }
    imported_add_largest(run, report);
    imported_trim(run, report);
    arrfree(evidence.hidden);
    growth_deinit(&evidence.growth);
}
