// The diagnoses. Each reads the evidence without changing it, and adds findings to the report.
#pragma once

#include "analyzer/diagnose/growth/growth.h"
#include "analyzer/diagnose/growth/hidden_growth.h"
#include "analyzer/predict/need/forecast.h"

struct evidence {
    const struct summary *run;
    struct growth growth;
    struct hidden_growth *hidden;
    struct forecast forecast;
};

// Runs them all, and ranks what they find.
void diagnose(const struct evidence *evidence, struct report *report);

void diagnose_retained(const struct evidence *evidence, struct report *report);
void diagnose_library_state(const struct evidence *evidence, struct report *report);
void diagnose_recompile(const struct evidence *evidence, struct report *report);
void diagnose_pool_growth(const struct evidence *evidence, struct report *report);
void diagnose_other_process(const struct evidence *evidence, struct report *report);
void diagnose_fixed_overhead(const struct evidence *evidence, struct report *report);
void diagnose_fragmentation(const struct evidence *evidence, struct report *report);
void diagnose_unused(const struct evidence *evidence, struct report *report);
void diagnose_peak(const struct evidence *evidence, struct report *report);

// Whether the job lived, but with its blocks close to all the room that there is.
bool is_nearly_full(const struct report *report, const struct device_summary *device);
// What to do about the most memory that is unused at the forecast's moment; NULL if none is.
const char *unused_fix(const struct evidence *evidence, struct texts *texts);

// A finding with no rate, at no line yet.
struct finding steady_finding(uint32_t device, double bytes);

// What all findings about growth have: sizes, rates, lines and confidence. For a group that makes
// objects, each is taken to hold `unit_bytes`; for blocks that is 1.
struct finding growth_finding(const struct group *group, double unit_bytes, struct texts *texts);

// With what points into it.
void evidence_forget_growth(struct evidence *evidence);
