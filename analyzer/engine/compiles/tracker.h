// Gathers a run's compiles into its summary, and knows which are under way.
#pragma once

#include "analyzer/engine/summary/summary.h"

// What the compiles were doing when a block or an object was made.
struct compile_birth {
    uint32_t span;   // the compile or capture under way
    uint32_t latest; // 1 + the group that compiled last on the same line
    uint64_t latest_tick;
};

// The pointers are stb_ds's. A group is known by 1 + its place in the summary.
struct compile_tracker {
    struct summary *run;
    struct known_group *known;
    struct open_span *open;
    uint32_t *span_groups;  // by span; 0 while that is unknown
    uint32_t *frame_groups; // by frame: the one that compiled there last
    struct {
        uint32_t group;
        uint64_t thread;
        uint64_t work;
    } latest;
};

void compiles_init(struct compile_tracker *tracker, struct summary *run);
void compiles_deinit(struct compile_tracker *tracker);

// What a capture leaves for the instantiation of its graph.
struct capture {
    uint32_t span;
    uint64_t duration_ns;
    uint64_t structure; // a hash of its kernels' names
};

void compiles_begin(struct compile_tracker *tracker, const struct event *event,
                    enum compile_engine engine);
// Returns the capture's span.
uint32_t compiles_end_capture(struct compile_tracker *tracker, uint64_t thread);
// Returns the group, or 0 if the compile joins none.
uint32_t compiles_add(struct compile_tracker *tracker, const struct event *event,
                      struct capture capture, uint64_t tick, uint64_t work);

// `event` makes a block or an object, and is put down to `shown_stack`.
struct compile_birth compiles_birth(struct compile_tracker *tracker, const struct event *event,
                                    uint32_t shown_stack, uint64_t work);
