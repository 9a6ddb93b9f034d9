// Someone else holds the memory, or keeps taking more.
#include "analyzer/base/containers.h"
#include "analyzer/diagnose/evidence/post_mortem.h"
#include "analyzer/diagnose/kinds/diagnoses.h"
#include "analyzer/report/places.h"

// A neighbour that starts up rises a few times; a desktop rises and falls by a little.
#define LEAST_NEIGHBOUR_RISES 8
#define LEAST_GROWTH_SHARE 0.02

static void add(const struct evidence *evidence, struct finding finding, struct findings *found) {
    finding.fix = "nvidia-smi on the host lists them. Stop them, or choose another card with "
                  "CUDA_VISIBLE_DEVICES";
    arrput(finding.shares, share_at(evidence->run, 0, found->texts));
    arrput(found->all, finding);
}

static void explain_failure(const struct evidence *evidence, struct findings *found) {
    const struct oom *oom = &evidence->facts->oom;
    double capacity = capacity_at_failure(evidence->run, oom);
    double bytes =
        report_ledger(evidence->facts, oom->device, "failure")->lines[LINE_OTHER_PROCESSES];
    bool is_measured = !isnan(bytes);
    bytes = is_measured ? bytes : (double)oom->outside - LARGEST_CONTEXT_BYTES;
    if (!capacity || bytes < fmax((double)oom->lacking, CROWDED_SHARE * capacity))
        return;
    struct finding finding = suspect_finding(oom->device, bytes);
    finding.confidence = is_measured ? "high" : "medium";
    finding.summary = "Other processes hold the memory that the request needed";
    finding.evidence = text_format(found->texts,
                                   "they hold %s%.0f%% of the card; without them the request would "
                                   "have fitted",
                                   is_measured ? "" : "about ", 100 * bytes / capacity);
    add(evidence, finding, found);
}

static void warn_of_growth(const struct evidence *evidence, struct findings *found) {
    struct rise others = growth_measure(evidence->run->loops, &evidence->run->others);
    const struct ledger *fullest = NULL;
    FOR_EACH (ledger, evidence->facts->ledgers)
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
    finding.evidence = text_format(found->texts, "%s; they hold %s at the end, and %s is free",
                                   rate_text(others.rate, found->texts),
                                   as_bytes(fullest->lines[LINE_OTHER_PROCESSES]).text,
                                   as_bytes(fullest->lines[LINE_FREE]).text);
    add(evidence, finding, found);
}

void diagnose_other_process(const struct evidence *evidence, struct findings *found) {
    if (evidence->facts->has_oom)
        explain_failure(evidence, found);
    else
        warn_of_growth(evidence, found);
}
