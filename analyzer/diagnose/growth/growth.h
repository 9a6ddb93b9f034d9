// Which sites are growing. Each goes to repeated recompilation, to a pool's new segments, or else
// to a group that grows for one reason.
#pragma once

#include "analyzer/diagnose/growth/new_segments.h"
#include "analyzer/diagnose/growth/recompilation.h"
#include "analyzer/diagnose/growth/rise.h"

struct group {
    const struct loop *loop;
    struct rise *rises;
    bool is_library_state;
};

// A site that rose without being a leak, for the report to mention.
struct remark {
    const struct loop *loop;
    struct rise rise;
};

struct growth {
    struct group *groups;
    struct recompilation *recompilations;
    struct new_segments *segments;
    const struct compile_group *stopped_compiles; // the longest that was only warm-up
    struct remark stopped;                        // the largest of each; no loop if there is none
    struct remark unclear;
    uint64_t steps_judged;
    // What climbs as a whole, whether or not any one site does.
    struct rate allocated_rate;
    struct rate reserved_rate;
    struct rate unexplained_rate;
};

// Adds what this loop shows.
void growth_find(const struct loop *loop, struct growth *growth);
void growth_deinit(struct growth *growth);

// Whether a pool has taken far more than was ever in use.
bool is_wasteful(uint64_t peak_reserved, uint64_t peak_allocated);

// Whether more and more of a recompilation's CUDA graphs are alive.
bool graphs_pile_up(const struct recompilation *recompilation);

// Of a recompilation's CUDA graphs and modules together, where they grow.
struct rise growth_of_objects(const struct recompilation *recompilation);

// Objects make no allocation that we can see. If those that grow at this rate are the only ones,
// and NVML's figure grows with no block to explain it, that growth is theirs. NAN otherwise.
// Only samples from that tick on count, since earlier ones show the context and libraries start.
double bytes_per_object(const struct growth *growth, const struct loop *loop, struct rate rate,
                        uint64_t since_tick);
