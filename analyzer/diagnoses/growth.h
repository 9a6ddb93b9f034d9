// Which makers are growing. Each goes to a storm of compiles, to a pool's stairs, or else to a
// group that grows for one reason.
#pragma once

#include "analyzer/diagnoses/stairs.h"
#include "analyzer/diagnoses/storms.h"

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
    struct storm *storms;
    struct stairs *stairs;
    struct aside sampled;              // a pool's use, if it grows
    const struct chain *stopped_chain; // the longest that was only warm-up
    struct aside stopped;              // the largest of each; no replay if there is none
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

// Whether a pool has taken far more than was ever in use.
bool is_wasteful(uint64_t peak_reserved, uint64_t peak_allocated);

// Whether more and more of a storm's CUDA graphs are alive.
bool graphs_pile_up(const struct storm *storm);

// Of a storm's CUDA graphs and modules together, where they grow.
struct grower growth_of_objects(const struct storm *storm);

// Objects make no allocation that we can see. If those that grow at this rate are the only ones,
// and NVML's figure grows with no block to explain it, that growth is theirs. NAN otherwise.
double bytes_per_object(const struct growth *growth, const struct replay *replay, struct rate rate);

// Whether a few blocks are replaced by ever larger ones, rather than more and more being kept.
bool grower_swells(const struct replay *replay, const struct grower *grower);

static inline const struct maker *grower_maker(const struct replay *replay,
                                               const struct grower *grower) {
    return &replay->makers.all[grower->maker];
}
