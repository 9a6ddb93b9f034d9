// What the engine keeps while the events play, and the parts that play them.
#pragma once

#include "analyzer/engine/compiles/graphs.h"
#include "analyzer/engine/engine.h"
#include "analyzer/engine/memory/overhead.h"
#include "analyzer/engine/memory/pool_sizes.h"
#include "analyzer/engine/memory/roles.h"
#include "analyzer/engine/memory/uses.h"
#include "analyzer/engine/steps/loops.h"
#include "analyzer/engine/trial_workspaces.h"

struct known_site {
    struct site_key key;
    uint32_t value;
};

struct known_pool {
    uint64_t key;
    uint32_t value;
};

struct known_holder {
    struct site_holder {
        struct holder_key holder;
        uint32_t site;
    } key;
    size_t index; // among the site's
    struct holding latest;
};

struct known_key {
    struct holder_key key;
    size_t value;
};

struct stack_state {
    uint32_t site;          // a first guess, for what is put down to this stack
    bool makes_segments;    // a pool has been seen inside one of its blocks
    uint64_t first_release; // its tick
};

struct site_state {
    uint64_t level;
    uint64_t count;
    uint64_t peak;
    uint64_t peak_tick;
    uint64_t first_layer;
    uint64_t last_layer;
    uint64_t fold_floor; // the least that it really held in the fold that is playing
};

// A context, a stream or a module.
struct object {
    struct object_key {
        uint64_t handle;
        uint64_t type;
    } key;
    struct live_block life; // its site, its birth, its context and its compile
};

// Snapshots here have no blocks: a block that one of them needs is kept when it dies.
struct device_state {
    struct totals totals;
    struct overhead overhead;
    int live_contexts;
    struct event *sampled_blocks; // see retired_events.c
    uint32_t call;                // the latest, as a block has it
    uint64_t pass_tick;
    uint32_t backward_passes; // before that call
    uint32_t caller;          // of that call
    bool has_loaded;          // weights, since then and outside any model
    struct snapshot moments[MOMENT_REQUESTED];
    // A block may turn out to be a pool's segment, and the peak that it made is then taken back.
    struct snapshot earlier_peak;
    uint64_t earlier_peak_of_all;
    bool awaits_claim;
    struct snapshot *samples; // an stb_ds array
};

struct known_call {
    struct call_key key;
    uint64_t value;
};

struct known_model {
    uint64_t key;
    uint32_t value; // its latest call
};

struct requested_snapshot {
    struct arrival arrival; // with no candidate for a time
    uint32_t device;
    struct snapshot snapshot;
};

// The job may be ending. More work shows that it was not.
struct teardown {
    bool has_begun;
    bool is_certain;
    uint64_t last_work_tick;
    // As of its beginning.
    uint64_t tick;
    uint64_t duration_ns;
    uint64_t host_bytes;
    uint64_t work;
    struct pool_history *pools; // stb_ds arrays
    struct live_block *freed;   // since, of what was alive then; objects too
};

// Pointers are stb_ds arrays, or maps where their items have a key.
struct engine {
    struct summary run; // what only adds up; the rest is worked out for each summary
    struct observer observer;
    struct trial_workspace trial;
    bool seeks_trials;
    struct position now;
    uint64_t fixed_tick; // at which every series must stay exact
    struct loops loops;
    struct teardown teardown;
    struct live_memory memory;
    struct uses uses;
    struct roles roles;
    struct pages pages;
    struct pool_sizes pool_sizes;
    struct compile_tracker compiles;
    struct graphs graphs;
    struct timeline_state *timeline; // NULL if none is wanted

    struct stack_state *stacks;
    struct site_state *sites;
    struct known_site *known_sites;
    struct known_pool *known_pools;
    struct known_holder *known_holders;
    struct known_key *known_graphs;
    struct known_key *known_paths;       // of holders
    struct pool_history *declared_pools; // by id
    uint32_t last_pool;
    uint32_t *floored_sites;
    struct object *objects;
    uint64_t survivors_leader; // by whose steps the survivors so far outlived theirs

    struct device_state devices[TRACE_MAX_DEVICES];
    uint32_t device_count;
    struct totals totals;
    struct requested_snapshot *requested;
    uint64_t last_snapshot_tick;
    struct block *dead; // that a snapshot may need
    size_t dead_to_sift;
    size_t history_births;
    uint64_t history_end_tick; // if it is cut

    // No capture, failure, teardown, fold, request or observer needs to hear of each event.
    bool is_plain;
    uint64_t own_pid;
    uint64_t main_thread;
    size_t frames_seen;
    bool is_python;
    bool has_native_stacks; // on every event
    bool has_devices;
    uint32_t communicator;
    bool has_driver_calls;
    bool has_teardown;
    bool keeps_samples;
    bool keeps_processes;
    struct {
        uint64_t key;
        uint32_t value;
    } * known_processes; // an stb_ds map, to 1 + the index
    uint64_t failures_seen;
    uint64_t scans;
    uint64_t scan_tick;
    uint64_t earlier_scan_tick;
    bool has_new_segment;    // whose stream the next tensor will show
    uint64_t last_fold_tick; // where the last fold's floors began or ended
    uint32_t last_python_stack;
    uint32_t backward_stack;
    uint64_t backward_thread;
    struct known_call *known_calls; // 1 + its place among the summary's
    struct known_model *known_models;
    struct known_call *calling_lines; // with no inputs or traits: the tick of the latest
};

static inline void engine_set(struct engine *engine, struct series *series, uint64_t amount,
                              uint64_t count) {
    series_set(series, (struct level){engine->now.tick, amount, count}, engine->fixed_tick);
}

// play_blocks.c
void on_block_change(void *context, struct live_block *block, enum block_change change);
uint32_t find_site(struct engine *engine, const struct event *event, uint32_t shown_stack);
void change_site(struct engine *engine, uint32_t site, uint64_t amount, bool is_gain);
// For a block or an object that has just died.
void note_death(struct engine *engine, const struct live_block *block);
void count_survivor(struct engine *engine, const struct live_block *block);
void play_allocation(struct engine *engine, const struct event *event, uint32_t shown_stack);
// The same, and a free, for one of PyTorch's tensors while `is_plain`. They update the totals too.
void play_tensor_allocation(struct engine *engine, const struct event *event, uint32_t shown_stack);
void play_tensor_free(struct engine *engine, const struct event *event);
void play_object(struct engine *engine, const struct event *event, uint32_t shown_stack);

// play_totals.c. update_totals follows each event that changes a device's usage.
void update_totals(struct engine *engine);
void update_for_tensor(struct engine *engine, uint32_t device, uint64_t change);
void expect_claim(struct engine *engine, uint32_t device, bool is_likely);
void take_back_peak(struct engine *engine, const struct block *claimed);
void play_pool_size(struct engine *engine, struct pool_size change);
void play_sample(struct engine *engine, const struct event *event);

// play_pools.c. A pool is known by 1 + its place in the summary.
uint32_t find_pool(struct engine *engine, uint32_t id, uint32_t device, enum account account);
void change_pool(struct engine *engine, const struct live_block *block, bool is_gain);
void play_arena_growth(struct engine *engine, const struct event *event);
void play_pool_sample(struct engine *engine, const struct event *sample);
void play_pool(struct engine *engine, const struct event *event);

// snapshots.c
struct snapshot device_now(const struct engine *engine, uint32_t device, uint64_t time_ns);
// The same, and the blocks that are alive now are kept for it.
struct snapshot take_snapshot(struct engine *engine, uint32_t device, uint64_t time_ns);
void take_requested_snapshots(struct engine *engine, const struct event *event);
void keep_for_snapshots(struct engine *engine, const struct block *dead);

// teardown.c
void follow_teardown(struct engine *engine, const struct event *event);

// For a free, or another release.
bool is_teardowns_release(struct engine *engine, const struct event *event);

// play_compile.c. True if the event must be kept from the live memory.
bool play_compile(struct engine *engine, const struct event *event);
// play_call.c
void play_call(struct engine *engine, const struct event *event);
void note_mode_of_call(struct engine *engine, const struct event *layer);
// play_scan.c
void play_scan(struct engine *engine, const struct event *event);
// play_fold.c
void play_fold(struct engine *engine, const struct event *event);

// play_timeline.c
struct timeline_state *timeline_state_create(struct engine *engine);
// Before each event, and after any that changes a device.
void timeline_advance(struct engine *engine, const struct event *event);
void timeline_note_device(struct engine *engine, uint32_t device, uint64_t sampled_bytes);
void timeline_note_tensor(struct engine *engine, uint32_t device);
// Adds the bins that are still open to a copy of the rest.
void timeline_summarize(const struct engine *engine, struct time_bins *bins);

// engine.c. Counts so many events of a kind, which are otherwise like this one.
void count_events(struct engine *engine, uint64_t kind, const struct event *event, uint64_t count);
// All that an event does to memory, whether it is the trace's or a graph's.
void play_memory(struct engine *engine, const struct event *event);
void play_uses(struct engine *engine, uint32_t what, uint64_t bytes, const uint64_t *addresses,
               size_t count);
