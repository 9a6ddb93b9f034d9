// Which makers are growing, gathered into groups that grow for one reason.
#pragma once

#include "analyzer/diagnoses/trend.h"
#include "analyzer/replay/replay.h"
#include "analyzer/report.h"

// In bytes, or in objects for a maker of objects.
struct grower {
    uint32_t maker;
    struct trend trend;
    uint64_t amount;
    struct rate rate;
};

struct group {
    const struct replay *replay;
    struct grower *growers;
    bool is_library_state;
};

// A maker that rose without being a leak, for the report to mention.
struct aside {
    const struct replay *replay;
    struct grower grower;
};

struct growth {
    struct group *groups;
    struct aside stopped; // the largest of each; no replay if there is none
    struct aside unclear;
    uint64_t steps_judged;
    // What climbs as a whole, whether or not any one maker does.
    struct rate allocated_rate;
    struct rate reserved_rate;
    struct rate unexplained_rate;
};

// Adds what this phase shows.
void growth_find(const struct replay *replay, struct growth *growth);
void growth_deinit(struct growth *growth);

// `amount` is 0 unless the series rose.
struct grower growth_measure(const struct replay *replay, const struct series *series);

// Whether a few blocks are replaced by ever larger ones, rather than more and more being kept.
bool grower_swells(const struct replay *replay, const struct grower *grower);

static inline const struct maker *grower_maker(const struct replay *replay,
                                               const struct grower *grower) {
    return &replay->makers.all[grower->maker];
}
