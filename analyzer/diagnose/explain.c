#include "analyzer/diagnose/explain.h"

#include "analyzer/diagnose/card_use.h"
#include "analyzer/diagnose/cause.h"
#include "analyzer/diagnose/evidence/ending.h"
#include "analyzer/diagnose/evidence/holder_evidence.h"
#include "analyzer/diagnose/imported.h"
#include "analyzer/diagnose/kinds/diagnoses.h"
#include "analyzer/diagnose/messages.h"
#include "analyzer/diagnose/processes.h"
#include "analyzer/diagnose/run_facts.h"
#include "analyzer/diagnose/verdict.h"

// What another tool's file adds to a report, and what it cannot give.
static void adapt_to_source(const struct summary *run, struct report *report) {
    imported_add_largest(run, report);
    imported_trim(run, report);
    processes_explain(run, report);
    message_explain(run, report);
}

void explain(const struct summary *run, struct report *report) {
    *report = (struct report){0};
    report->path = text_format(&report->texts, "%s", run->path);
    run_facts_add(run, report);
    struct evidence evidence = evidence_gather(run, report);
    if (trace_is_from(run->trace, SOURCE_SMI)) {
        card_use_explain(run, report);
    } else {
        report->findings = findings_in_order(&evidence, diagnose(&evidence, &report->texts));
        report->changes = changes_in_order(&evidence, report->findings, &report->texts);
        conclude(&evidence, report);
        holder_evidence_note_partial_scan(run, report);
    }
    ending_explain(run, report);
    adapt_to_source(run, report);
    evidence_deinit(&evidence);
}
