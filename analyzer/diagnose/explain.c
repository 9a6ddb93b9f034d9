#include "analyzer/diagnose/explain.h"

#include "analyzer/base/containers.h"
#include "analyzer/diagnose/advice/need.h"
#include "analyzer/diagnose/card_use.h"
#include "analyzer/diagnose/ending.h"
#include "analyzer/diagnose/evidence/holder_evidence.h"
#include "analyzer/diagnose/host_memory.h"
#include "analyzer/diagnose/imported.h"
#include "analyzer/diagnose/kinds/diagnoses.h"
#include "analyzer/diagnose/messages.h"
#include "analyzer/diagnose/processes.h"
#include "analyzer/diagnose/run_facts.h"
#include "analyzer/diagnose/tensors.h"
#include "analyzer/diagnose/verdict.h"

void explain(const struct summary *run, struct report *report) {
    *report = (struct report){0};
    report->path = text_format(&report->texts, "%s", run->path);
    struct evidence evidence = {.run = run};
    for (size_t i = 0; i < run->loop_count; i++)
        growth_find(&run->loops[i], &evidence.growth);
    evidence.hidden = hidden_growth_find(&evidence.growth);
    // What repeats in the few moments that such a job had may as well be its layers.
    if (was_killed(run) && run->loops->source > STEPS_OPTIMIZER && is_too_short(&evidence))
        evidence_forget_growth(&evidence);
    run_facts_add(run, report);
    need_add(&evidence, report);
    if (trace_is_from(run->trace, SOURCE_SMI)) {
        card_use_explain(run, report);
    } else {
        if (!trace_lacks(run->trace, LACK_ALLOCATED) && !trace_is_from(run->trace, SOURCE_MESSAGE))
            tensors_add(run, report);
        diagnose(&evidence, report);
        changes_add(&evidence, report);
        conclude(&evidence, report);
        host_memory_explain(run, report);
        holder_evidence_note_partial_scan(run, report);
    }
    ending_explain(run, report);
    imported_add_largest(run, report);
    imported_trim(run, report);
    processes_explain(run, report);
    message_explain(run, report);
    forecast_deinit(&evidence.forecast);
    evidence_forget_growth(&evidence);
}
