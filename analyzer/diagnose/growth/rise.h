// A series' growth: its trend, in the units of one of the run's loops.
#pragma once

#include "analyzer/diagnose/growth/trend.h"
#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// In bytes, or in objects for a site of objects.
struct rise {
    uint32_t site;
    struct trend trend;
    struct level last; // at the loop's end
    uint64_t amount;   // 0 unless the series rose
    struct rate rate;
    uint64_t steps; // that began between its first rise and its last
};

// A series is judged as of the run's end, and then, since a leak ends with its loop, as of the main
// loop's last step. It belongs to the loop in which it began, and is flat in any other.
struct rise growth_measure(const struct loop *loop, const struct series *series);

// Whether a few blocks are replaced by ever larger ones, rather than more and more being kept.
bool rise_swells(const struct rise *rise);

static inline const struct site *rising_site(const struct loop *loop, const struct rise *rise) {
    return &loop->run->sites[rise->site];
}
