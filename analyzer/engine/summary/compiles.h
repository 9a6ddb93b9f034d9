// A run's compiles, in groups: one graph, compiled again and again from one line. A compile inside
// another, as Triton's inside torch.compile's, is part of the outer one. Arrays are stb_ds's.
#pragma once

#include "analyzer/engine/summary/causes.h"
#include "analyzer/engine/summary/series.h"

// A group's `count`th compile. Each of the three measures of progress only ever rises.
struct checkpoint {
    uint64_t count;
    uint64_t tick;
    uint64_t progress; // work, and lines of a log
    uint64_t idle_ns;  // the time so far, less that spent compiling
    uint64_t time_ns;
    uint64_t host_bytes;
};

struct compile_group {
    struct compile_key {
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
    uint64_t graph_launches; // in the run, before the last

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

struct engine_total {
    uint64_t count;
    uint64_t duration_ns;
};

struct compiles {
    struct compile_group *groups;
    struct engine_total engines[ENGINE_LIMIT];
    uint64_t *ticks; // of each, leaving out loads of modules and compiles inside others
    uint64_t graphs;
    uint64_t duration_ns;
    uint64_t busy_ns; // the part of that since the trace began
    uint64_t log_lines;
    uint64_t script_end_ns; // 0 if it was not seen
};
