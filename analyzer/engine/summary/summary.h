// All that the engine has learnt of a run, as a plain value. It refers to the trace's tables, and
// to nothing of the engine's. Its size follows the live blocks and the sites, not the run's length.
// All arrays are stb_ds's, and all is as of the last moment before the job's teardown.
#pragma once

#include "analyzer/engine/summary/compiles.h"
#include "analyzer/engine/summary/job_data.h"
#include "analyzer/engine/summary/layers.h"
#include "analyzer/engine/summary/loop.h"
#include "analyzer/engine/summary/site.h"
#include "analyzer/engine/summary/snapshot.h"
#include "analyzer/engine/summary/stacks.h"
#include "analyzer/engine/summary/time_bins.h"
#include "schema/trace_cursor.h"

#define MAX_LOOPS 2
// The history stops at this many blocks, which bounds its memory at about 150 MiB.
#define MAX_HISTORY_BLOCKS 2000000
#define ALL_DEVICES UINT64_MAX

// The part of a run that a timeline shows.
struct view {
    uint64_t from_ns;
    uint64_t to_ns; // 0 for the end
    uint64_t device;
    size_t columns;   // with details, for all devices together
    bool has_details; // each line's kernels, and what was alive at some moments
};

// What a summary is to hold besides the usual.
struct summary_contents {
    const struct requested_moment *moments;
    bool has_history;
    uint64_t history_from_tick; // blocks that died before this are left out of it
    bool is_followed;           // so nothing may read the events again
    bool shows_job_data;        // for text that stays on the user's screen
    bool is_simulation; // we ended the job ourselves, and want to know the least card that will do
    uint64_t least_overhead; // the context and libraries, as a real card was seen to have them
    struct view view;        // with no columns, there is no timeline
};

struct totals {
    uint64_t allocated;
    uint64_t reserved;
    uint64_t framework_library;
    uint64_t pinned;
};

struct event_counts {
    uint64_t allocations; // of blocks that count as allocated
    uint64_t frees;
    uint64_t of_kind[EVENT_KIND_LIMIT]; // with those that were folded
    uint64_t dropped;
    uint64_t times_dropped;
    // Times that a pool's own totals, or a reused address, showed that we had missed something.
    uint64_t disagreements;
};

struct use_sample {
    uint64_t time_ns;
    uint64_t bytes;
};

struct high {
    uint64_t tick;
    uint64_t allocated;
};

// The calls of one model from one place, with inputs of one shape. A model is an nn.Module that is
// called from outside any other.
struct model_calls {
    struct call_key {
        uint64_t model;
        uint32_t caller; // a stack
        uint32_t inputs; // a row of `strings`
        uint32_t traits;
        uint32_t device;
    } key;
    uint64_t count;
    uint64_t first_tick;
    bool knows_mode; // a scan came between one of them and the model's next call of another kind
    bool is_evaluating;
    bool has_backward; // a backward pass freed some of what they made
};

struct optimizer {
    uint32_t name; // of its class, as a row of `strings`
    uint32_t traits;
};

// From another tool's file that tells processes apart.
struct process_history {
    uint64_t pid;
    uint32_t device;
    uint32_t name; // a row of `strings`
    struct use_sample *use;
};

struct device_history {
    struct high *highs; // its peak so far, each time that was a hundredth higher
    uint64_t peak_allocated;
    uint64_t peak_reserved;
    uint64_t peak_in_torch_segments;
    struct outside outside;
    uint64_t launches;
    uint64_t passes;        // by the recorded calls
    uint64_t last_use_tick; // of any block on it
    uint32_t context_stack; // that made its first context
    bool had_context;
    struct snapshot *snapshots; // by moment
    struct snapshot *samples;   // at other moments, for a timeline's details
    struct use_sample *use;     // only from a log of nvidia-smi, which has nothing else
};

// A pool's part of one device, or of the host.
struct pool_history {
    uint32_t id;   // 0 if the trace does not tell pools apart
    uint32_t name; // a row of `strings`
    enum pool_kind kind;
    enum location location;
    enum account account; // of its blocks
    uint32_t device;
    uint64_t peak_allocated;
    uint64_t peak_reserved;
    uint64_t final_allocated;
    uint64_t final_reserved;
};

// A large block that the program took from the driver and still had at the end.
struct large_block {
    uint64_t bytes;
    uint64_t tick;
    uint64_t time_ns;
    uint64_t compiles_before;
    uint32_t site;
    bool fills_like_a_pool;
};

// The times that ONNX Runtime's arenas grew.
struct arena_growth {
    uint64_t sessions; // whose arena did
    uint64_t last_session;
    uint64_t calls;          // of those sessions' that made it grow again
    uint64_t for_new_inputs; // of those: with other shapes than the last time
    uint32_t inputs;         // of the last, as a row of `strings`
};

#define HOST_SAMPLES_KEPT 8

struct host_history {
    // The latest first. A limit of 0 is not known.
    struct host_sample {
        uint64_t time_ns;
        uint64_t resident;
        uint64_t limit;
        uint64_t free;
    } samples[HOST_SAMPLES_KEPT];
    // The last request for pinned memory, if it failed.
    uint64_t refused_bytes;
    uint32_t refused_stack;
    uint64_t refused_work;
};

struct failure {
    uint64_t bytes;
    uint32_t stack; // to show
    uint32_t own_stack;
    uint32_t native_stack; // of the pool's own request to the driver; or 0
    uint32_t call;         // the driver's, as a row of `strings`, if it was no allocation
    uint32_t shape;        // a row of `strings`
    uint64_t stream;
    uint64_t layer;
    uint32_t device;
    bool is_segment;
    enum origin origin;
    enum compile_engine framework; // whose pool it was, if that is known
    uint64_t tick;
    uint64_t work;
    uint64_t number; // among the trace's failures, from 1
};

struct failures {
    bool is_pending; // at the end of the run: fatal
    struct failure last;
    uint64_t survived; // not counting a pool's own retries
    uint64_t retries;  // times that a pool emptied its cache, and went on
};

struct summary {
    const char *path; // of the input, as the user named it
    const struct trace *trace;
    struct summary_contents contents;
    struct code_words *words;
    struct stack_info *stacks; // by the trace's stack
    struct site *sites;
    // The main loop; and its tail, such as a final evaluation, if that is long.
    struct loop loops[MAX_LOOPS];
    size_t loop_count;
    // The work done by some ticks, as their step. Unlike ticks and time, it stands still when the
    // job does.
    struct step_start *progress;

    struct series allocated;
    struct series reserved;
    struct series outside;     // NVML's samples, less the job's blocks and other processes
    struct series unexplained; // and less contexts and modules, where readings measured those
    struct series others;      // what other processes hold
    struct process_history *processes;
    struct totals peak;
    struct totals final;
    struct device_history devices[TRACE_MAX_DEVICES];
    struct pool_history *pools;
    struct large_block *large_blocks;
    struct failures failures;
    struct host_history host;
    struct arena_growth arenas;
    struct compiles compiles;
    struct layers layers;
    struct autograd_graph *autograd_graphs;
    struct holder_key *holders;
    struct model_calls *calls;
    struct optimizer *optimizers; // one of each class
    struct time_bins bins;
    struct block *history; // every block that counts as allocated, by its death
    bool is_history_cut;
    bool *have_come; // by requested moment

    uint64_t work;
    uint64_t duration_ns;
    uint64_t last_work_ns;
    uint64_t older_bytes; // allocated before the recording began
    uint64_t last_host_bytes;
    uint64_t peak_host_bytes;
    uint64_t peak_managed_bytes; // of ACCOUNT_MANAGED, on one device
    uint64_t first_layer_tick;   // at which a layer was first called; 0 if none was
    bool has_tensors;            // of PyTorch's, whose roles can be told
    bool has_optimizer;
    bool has_partial_scan; // one was cut short by its limits
    bool is_on_cpu; // no GPU was used, and a framework's pool of host memory stands for device 0
    bool has_folds;
    uint64_t first_folded_ns;
    uint64_t last_folded_ns;
    uint64_t *launches; // by kernel name
    struct event_counts counts;
    struct trace_losses losses;
};

// A copy that shares no array with it. Loops and snapshots are left out.
struct summary *summary_copy(const struct summary *summary);
void summary_deinit(struct summary *summary);
void summary_destroy(struct summary *summary);

// NULL if that moment never came.
const struct snapshot *snapshot_at(const struct summary *summary, uint32_t device, size_t moment);

static inline const struct loop *last_loop(const struct summary *summary) {
    return &summary->loops[summary->loop_count - 1];
}

// The main loop's step at this tick, or -1 if the run has no steps.
static inline int64_t known_step_at(const struct summary *summary, uint64_t tick) {
    return loop_has_steps(summary->loops) ? (int64_t)loop_step_at(summary->loops, tick) : -1;
}

// Whose pool a site's blocks are in; ENGINE_NONE if that is not known.
static inline enum compile_engine framework_of_site(const struct summary *summary,
                                                    const struct site *site) {
    return site->pool ? engine_called(summary->trace->strings[summary->pools[site->pool - 1].name])
                      : ENGINE_NONE;
}

static inline const struct stack_info *stack_of_block(const struct summary *summary,
                                                      const struct block *block) {
    return &summary->stacks[summary->sites[block->site].key.stack];
}

// Whether allocations or frees may be missing.
static inline bool summary_is_partial(const struct summary *summary) {
    return summary->counts.of_kind[EVENT_GAP] || summary->losses.damaged_events ||
           summary->losses.damaged_chunks;
}

// A row of `strings`, as it may be shown.
const char *shown_text(const struct summary *summary, enum job_text kind, uint32_t string,
                       struct texts *texts);

static inline const char *shown_path(const struct summary *summary, uint32_t string,
                                     struct texts *texts) {
    return shown_text(summary, TEXT_PATH, string, texts);
}

// "model.layer1.0.conv1"; or without its root's name, as named_modules() gives it.
const char *layer_path(const struct summary *summary, const struct layer *layer, bool has_root,
                       struct texts *texts);
