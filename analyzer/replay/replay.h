// The second pass over a trace: plays its events through the books, following one phase step by
// step. Its memory follows the live blocks and the distinct stacks, not the trace's length.
#pragma once

#include "analyzer/replay/failures.h"
#include "analyzer/replay/holders.h"
#include "analyzer/replay/inventory.h"
#include "analyzer/replay/layers.h"
#include "analyzer/replay/makers.h"
#include "analyzer/replay/survey.h"
#include "analyzer/replay/uses.h"

struct totals {
    uint64_t allocated;
    uint64_t reserved;
    uint64_t framework_library;
    uint64_t pinned;
};

struct event_counts {
    uint64_t allocations; // of blocks that count as allocated
    uint64_t frees;
    uint64_t kernels;
    uint64_t kernel_times;
    uint64_t copies;
    uint64_t memsets;
    uint64_t ranges;
    uint64_t graph_launches;
    uint64_t graph_updates;
    uint64_t dropped;
    uint64_t times_dropped;
    uint64_t gaps;
    uint64_t disagreements;
};

struct device_history {
    uint64_t peak_allocated;
    uint64_t peak_reserved;
    uint64_t peak_in_torch_segments;
    struct outside outside;
    struct overhead overhead;
    uint64_t launches;
    uint64_t last_use_step; // of any block on it
    uint32_t context_stack; // that made its first context
    int live_contexts;
    bool had_context;
};

// A large block that the program took from the driver and still had at the end.
struct large_block {
    uint64_t bytes;
    uint64_t step;
    uint64_t time_ns;
    uint64_t compiles_before;
    uint32_t maker;
    bool fills_like_a_pool;
};

struct replay {
    const struct trace *trace;
    const struct site *sites;
    struct phase phase;

    // Of the phase.
    struct makers makers;
    struct uses uses;
    struct series allocated;
    struct series reserved;
    uint64_t phase_end_ns;
    struct series sampled;     // in use, in pools that do not show their blocks
    struct series unexplained; // NVML's figure, less the job's blocks and other processes
    struct series others;      // what other processes hold
    uint64_t *compile_steps;   // the step of each compile that counts

    // Of the whole run, up to its teardown.
    struct compiles compiles;
    struct large_block *large_blocks;
    uint64_t work;
    uint64_t older_bytes; // allocated before the recording began
    uint64_t last_host_bytes;
    bool has_pool_samples;
    bool has_tensors; // of PyTorch's, whose roles can be told
    bool has_optimizer;
    struct totals peak;
    struct totals final;
    struct device_history devices[TRACE_MAX_DEVICES];
    struct failures failures;
    struct inventories inventories; // these three in the first phase's replay only
    struct layers layers;
    struct holders holders;
    uint64_t *launches; // by kernel name
    uint64_t duration_ns;

    struct event_counts counts;
    struct trace_losses losses;
};

bool replay_phase(struct replay *replay, const struct trace *trace, const struct site *sites,
                  struct survey *survey, size_t phase, struct wishes wishes, struct error *error);
void replay_deinit(struct replay *replay);

static inline bool replay_has_steps(const struct replay *replay) {
    return replay->phase.marker.source != STEPS_NONE;
}

// Whether allocations or frees may be missing.
static inline bool replay_is_partial(const struct replay *replay) {
    return replay->counts.gaps || replay->losses.damaged_events || replay->losses.damaged_chunks;
}
