// The diagnoses. Each reads the evidence and gives its findings, and knows of no other's.
#pragma once

#include "analyzer/diagnose/evidence/evidence.h"

struct findings {
    struct finding *all; // an stb_ds array
    struct texts *texts;
};

// An stb_ds array of what they all find, in no order.
struct finding *diagnose(const struct evidence *evidence, struct texts *texts);

void diagnose_retained(const struct evidence *evidence, struct findings *found);
void diagnose_library_state(const struct evidence *evidence, struct findings *found);
void diagnose_recompile(const struct evidence *evidence, struct findings *found);
void diagnose_pool_growth(const struct evidence *evidence, struct findings *found);
void diagnose_other_process(const struct evidence *evidence, struct findings *found);
void diagnose_fixed_overhead(const struct evidence *evidence, struct findings *found);
void diagnose_fragmentation(const struct evidence *evidence, struct findings *found);
void diagnose_unused(const struct evidence *evidence, struct findings *found);
void diagnose_peak(const struct evidence *evidence, struct findings *found);
void diagnose_host_memory(const struct evidence *evidence, struct findings *found);

// A finding with no rate, at no line yet.
struct finding steady_finding(uint32_t device, double bytes);

// The same, for something out of the ordinary without which the request would have fitted.
struct finding suspect_finding(uint32_t device, double bytes);

// What all findings about growth have: sizes, rates, lines and confidence. For a group that makes
// objects, each is taken to hold `unit_bytes`; for blocks that is 1.
struct finding growth_finding(const struct group *group, double unit_bytes, struct texts *texts);
