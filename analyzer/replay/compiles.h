// The run's compiles, gathered into chains: one graph, compiled again and again from one line.
// A compile inside another, as Triton's inside torch.compile's, is part of the outer one.
#pragma once

#include "analyzer/replay/causes.h"
#include "analyzer/replay/series.h"
#include "analyzer/replay/sites.h"

// Where the run is.
struct position {
    uint64_t step;
    uint64_t work;
};

// A chain's `count`th compile. Each of the three measures of progress only ever rises.
struct checkpoint {
    uint64_t count;
    uint64_t step;
    uint64_t progress; // work, and lines of a log
    uint64_t idle_ns;  // the time so far, less that spent compiling
    uint64_t time_ns;
    uint64_t host_bytes;
};

struct chain {
    struct chain_key {
        uint32_t engine;
        uint32_t frame; // the user's line
        uint64_t name_family;
    } key;
    uint32_t stack;
    uint32_t name;
    uint32_t device;
    uint64_t duration_ns;
    bool was_refused;
    struct checkpoint last;
    struct checkpoint *checkpoints; // a bounded number, evenly spread; the first is always there
    uint64_t checkpoint_stride;

    uint64_t votes[CAUSE_LIMIT];
    struct change examples[CAUSE_LIMIT];
    uint32_t last_signature;
    uint64_t newest_instance;
    uint64_t last_structure;

    // Of CUDA graphs: those not destroyed, and the segments taken in captures and never given back.
    struct series alive;
    uint64_t kept_segments;
    uint64_t kept_segment_bytes;
};

// What the compiles were doing when a block or an object was made.
struct birth {
    uint32_t span; // the compile or capture under way
    uint32_t wake; // 1 + the chain that compiled on the same line, in this step or the last
};

// Of one maker's survivors, how many were made during one chain's compiles, or in their wake.
struct tie {
    struct tie_key {
        uint32_t maker;
        uint32_t chain;
    } key;
    uint64_t during;
    uint64_t in_wake;
};

struct engine_total {
    uint64_t count;
    uint64_t duration_ns;
};

struct compiles {
    const struct trace *trace;
    const struct site *sites;
    struct chain *chains; // an stb_ds map, whose indices are the chains' ids
    struct tie *ties;     // an stb_ds map
    uint64_t *survivors;  // by maker; may be shorter than the makers

    struct engine_total engines[ENGINE_LIMIT];
    uint64_t count; // leaving out loads of modules, and compiles inside others
    uint64_t graphs;
    uint64_t duration_ns;
    uint64_t busy_ns; // the part of that since the trace began
    uint64_t log_lines;
    uint64_t script_end_ns; // 0 if it was not seen

    struct open_span *open;
    uint32_t *span_chains;  // by span: 1 + its chain, or 0 while that is unknown
    uint32_t *frame_chains; // by frame: 1 + the chain that compiled there last
    struct {
        uint32_t chain; // 1 + its id
        uint64_t thread;
        uint64_t work;
    } latest;
};

void compiles_init(struct compiles *compiles, const struct trace *trace, const struct site *sites);
void compiles_deinit(struct compiles *compiles);

// What a capture leaves for the instantiation of its graph.
struct capture {
    uint32_t span;
    uint64_t duration_ns;
    uint64_t structure; // a hash of its kernels' names
};

void compiles_begin(struct compiles *compiles, const struct event *event, enum engine engine);
// Returns the capture's span.
uint32_t compiles_end_capture(struct compiles *compiles, uint64_t thread);
// Returns 1 + the chain, or 0 if the compile joins none.
uint32_t compiles_add(struct compiles *compiles, const struct event *event, struct capture capture,
                      struct position now);

// `event` makes a block or an object, and is put down to `shown_stack`.
struct birth compiles_birth(struct compiles *compiles, const struct event *event,
                            uint32_t shown_stack, struct position now);
// For one that outlived its step.
void compiles_add_survivor(struct compiles *compiles, uint32_t maker, struct birth birth);
// For a pool's segment that was still there at the end.
void compiles_add_segment(struct compiles *compiles, struct birth birth, uint64_t bytes);
