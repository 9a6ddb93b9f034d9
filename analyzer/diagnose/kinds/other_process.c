// Someone else holds the memory, or keeps taking more.
#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/post_mortem.h"
#include "analyzer/diagnose/kinds/diagnoses.h"
#include "analyzer/report/places.h"

// A neighbour that starts up rises a few times; a desktop rises and falls by a little.
#define LEAST_NEIGHBOUR_RISES 8
#define LEAST_GROWTH_SHARE 0.02

static void add(const struct evidence *evidence, struct finding finding, struct report *report) {
    finding.fix = "nvidia-smi on the host lists them. Stop them, or choose another card with "
                  "CUDA_VISIBLE_DEVICES; nothing in this job is at fault";
    arrput(finding.shares, share_at(evidence->run, 0, &report->texts));
    arrput(report->findings, finding);
}

static void explain_failure(const struct evidence *evidence, double bytes, struct report *report) {
    const struct oom *oom = &report->oom;
    bool is_measured =
        !isnan(report_ledger(report, oom->device, "failure")->lines[LINE_OTHER_PROCESSES]);
    struct finding finding = steady_finding(oom->device, bytes);
    finding.is_cause = true;
    finding.confidence = is_measured ? "high" : "medium";
    finding.summary = "Other processes hold the memory that the request needed";
    finding.evidence =
        text_format(&report->texts,
                    "they hold %s%.0f%% of the card; without them the request would "
                    "have fitted",
                    is_measured ? "" : "about ", 100 * bytes / (double)oom->capacity);
    add(evidence, finding, report);
}

static void warn_of_growth(const struct evidence *evidence, struct report *report) {
    struct rise others = growth_measure(evidence->run->loops, &evidence->run->others);
    const struct ledger *fullest = NULL;
    FOR_EACH (ledger, report->ledgers)
        if (strcmp(ledger->moment, "end") == 0 &&
            ledger->lines[LINE_OTHER_PROCESSES] >
                (fullest ? fullest->lines[LINE_OTHER_PROCESSES] : 0))
            fullest = ledger;
    if (!fullest || others.trend.shape != TREND_GROWING ||
        others.trend.rises < LEAST_NEIGHBOUR_RISES ||
        (double)others.amount < LEAST_GROWTH_SHARE * fullest->lines[LINE_TOTAL])
        return;
    struct finding finding = steady_finding(fullest->device, (double)others.amount);
    finding.rate = others.rate;
    finding.summary = "Other processes take more and more of the card";
    finding.evidence = text_format(&report->texts, "%s; they hold %s at the end, and %s is free",
                                   rate_text(others.rate, &report->texts),
                                   as_bytes(fullest->lines[LINE_OTHER_PROCESSES]).text,
                                   as_bytes(fullest->lines[LINE_FREE]).text);
    add(evidence, finding, report);
}

void diagnose_other_process(const struct evidence *evidence, struct report *report) {
    struct blame blame = post_mortem_blame(evidence->run, report);
    if (blame.culprit == CULPRIT_OTHER_PROCESS)
        explain_failure(evidence, blame.bytes, report);
    else if (blame.culprit == CULPRIT_NONE)
        warn_of_growth(evidence, report);
}
