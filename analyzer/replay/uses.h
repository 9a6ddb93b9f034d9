// Which kernels used which blocks, and whose blocks were computed from whose. A pointer held in
// device memory is invisible here, and stale bytes in an argument can look like one, so this is
// evidence to show and to group by, never grounds for a verdict.
#pragma once

#include "analyzer/replay/books.h"

// A use is a kernel's name, as a row of `strings`, or one of these. 0 is none.
#define USE_COPY UINT32_MAX
#define USE_MEMSET (UINT32_MAX - 1)

static inline uint32_t transfer_use(const struct event *event) {
    return event->kind == EVENT_COPY ? USE_COPY : USE_MEMSET;
}

// The event that marks a step can come anywhere in it, so a step's own blocks can see one begin.
#define STEPS_TO_OUTLIVE 2

// Of one maker's blocks that outlived their step.
struct use_tally {
    struct use_key {
        uint32_t maker;
        uint32_t use;
    } key;
    uint64_t first; // how many it was the first to use
    uint64_t last;
    uint32_t earlier; // the same maker's tally before this one, plus 1
};

struct survivors {
    uint64_t blocks;
    uint64_t used_later;      // in a step after their own
    uint64_t with_other_uses; // than their first and last
    uint32_t flows_noted;
    uint32_t latest_tally; // plus 1
};

struct flow {
    struct flow_key {
        uint32_t from;
        uint32_t to;
    } key;
};

struct uses {
    bool *takes_table;           // by kernel name
    struct use_tally *tallies;   // an stb_ds map
    struct flow *flows;          // an stb_ds set of pairs of makers
    struct survivors *survivors; // by maker; may be shorter than the makers
};

void uses_init(struct uses *uses, const struct trace *trace);
void uses_deinit(struct uses *uses);

void uses_apply(struct uses *uses, struct books *books, const struct event *event, uint64_t step);
// A use through a graph.
void uses_add(struct uses *uses, struct books *books, uint64_t address, uint32_t use,
              uint64_t step);
// For a block that outlived its step, as it goes.
void uses_add_survivor(struct uses *uses, const struct block *block);
