// PyTorch's memory snapshots: the pool as it was at one moment, and perhaps a history up to then.
#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"
#include "analyzer/input/common/importers.h"
#include "analyzer/input/snapshot/pickle.h"
#include "analyzer/input/snapshot/snapshot_pool.h"

#define GET(dict, key) pickle_get(pickle, dict, key)
#define HOW_TO_RECORD "torch.cuda.memory._record_memory_history()"
// Lists that are equal share their items, so each item may be looked at a few times.
#define LOOKS_PER_ITEM 16

struct reading {
    struct torch_snapshot snapshot;
    struct snapshot_pool pools[TRACE_MAX_DEVICES];
    size_t pool_count;
    bool has_history;
};

static bool recognizes(const struct stream *stream) {
    size_t size;
    const char *head = stream_head(stream, &size);
    return size > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
}

static struct snapshot_pool *pool_of(struct reading *reading, uint64_t device) {
    if (device >= TRACE_MAX_DEVICES)
        return NULL;
    reading->pool_count = MAX(reading->pool_count, device + 1);
    return &reading->pools[device];
}

// Up to PyTorch 1.13, and from memory_snapshot(), there is only a list of segments.
static bool find_pools(struct reading *reading) {
    struct torch_snapshot *snapshot = &reading->snapshot;
    const struct pickle *pickle = &snapshot->pickle;
    bool is_bare = pickled_kind(pickle->root) == PICKLED_LIST;
    struct pickled_items segments =
        snapshot_list(snapshot, is_bare ? pickle->root : GET(pickle->root, "segments"));
    for (size_t i = 0; i < segments.count; i++) {
        pickled segment = segments.items[i];
        struct snapshot_pool *pool =
            pool_of(reading, pickle_number(pickle, GET(segment, "device")));
        if (pool && GET(segment, "total_size"))
            snapshot_pool_add_segment(pool, segment);
    }
    struct pickled_items histories = pickle_list(pickle, GET(pickle->root, "device_traces"));
    for (size_t device = 0; device < MIN(histories.count, TRACE_MAX_DEVICES); device++) {
        struct pickled_items history = snapshot_list(snapshot, histories.items[device]);
        if (history.count)
            pool_of(reading, device)->history = history;
        reading->has_history |= history.count > 0;
    }
    return is_bare ? segments.count && GET(segments.items[0], "total_size")
                   : GET(pickle->root, "segments") || reading->has_history;
}

static void take_settings(struct reading *reading) {
    const struct pickle *pickle = &reading->snapshot.pickle;
    pickled settings = GET(pickle->root, "allocator_settings");
    const char *text = pickle_text(pickle, GET(settings, "PYTORCH_CUDA_ALLOC_CONF"));
    uint64_t max_split = pickle_number(pickle, GET(settings, "max_split_size"));
    for (size_t i = 0; i < reading->pool_count; i++) {
        reading->pools[i].max_split_bytes = max_split <= TRACE_MAX_BYTES ? max_split : 0;
        if (!*text && reading->pools[i].mappings.live_count)
            text = "expandable_segments:True";
    }
    if (*text)
        trace_writer_set_run(reading->snapshot.builder->writer, RUN_ALLOCATOR, text);
}

// By time; and with no times, by how far each has got through its own history.
static bool comes_first(const struct snapshot_pool *a, const struct history_entry *of_a,
                        const struct snapshot_pool *b, const struct history_entry *of_b) {
    if (of_a->time_us || of_b->time_us)
        return of_a->time_us < of_b->time_us;
    return a->next * b->history.count < b->next * a->history.count;
}

// Returns whether the entries have times.
static bool play_histories(struct reading *reading) {
    struct snapshot_pool *pools = reading->pools;
    struct history_entry next[TRACE_MAX_DEVICES];
    for (size_t i = 0; i < reading->pool_count; i++)
        if (pools[i].history.count)
            next[i] = snapshot_entry(&reading->snapshot, pools[i].history.items[0]);
    uint64_t start_us = 0;
    uint64_t time_ns = 0;
    for (;;) {
        size_t first = SIZE_MAX;
        for (size_t i = 0; i < reading->pool_count; i++)
            if (pools[i].next < pools[i].history.count &&
                (first == SIZE_MAX ||
                 comes_first(&pools[i], &next[i], &pools[first], &next[first])))
                first = i;
        if (first == SIZE_MAX)
            return start_us;
        struct snapshot_pool *pool = &pools[first];
        start_us = start_us ?: next[first].time_us;
        uint64_t since_us = next[first].time_us - MIN(next[first].time_us, start_us);
        pool->time_ns = time_ns = MAX(time_ns, MIN(since_us, TRACE_MAX_BYTES) * 1000);
        builder_count(reading->snapshot.builder, next[first].is_understood, NULL);
        snapshot_pool_play(pool, &next[first]);
        if (pool->next < pool->history.count)
            next[first] = snapshot_entry(&reading->snapshot, pool->history.items[pool->next]);
    }
}

static void explain_limits(const struct reading *reading, bool has_times) {
    struct builder *builder = reading->snapshot.builder;
    uint64_t older_bytes = 0;
    for (size_t i = 0; i < reading->pool_count; i++)
        older_bytes += reading->pools[i].older_bytes;
    builder_lack(builder, LACK_KERNELS | LACK_TEARDOWN | (has_times ? 0 : LACK_CLOCK) |
                              (reading->has_history ? 0 : LACK_HISTORY) |
                              (reading->snapshot.has_python ? 0 : LACK_LOOPS));
    if (reading->snapshot.pickle.is_cut)
        builder_note_cut(
            builder, "The snapshot is cut short, so %s",
            reading->has_history
                ? "its last entries, and what was older than its history, may be missing"
                : "some of its segments may be missing");
    if (!reading->has_history)
        builder_notice(builder, "The snapshot has no history. For one, call " HOW_TO_RECORD
                                " as the job starts");
    else if (older_bytes)
        builder_notice(builder,
                       "%s was allocated before the history starts, which began late or has "
                       "wrapped. The peak is the history's own",
                       as_bytes((double)older_bytes).text);
    if (reading->has_history && !reading->snapshot.has_python)
        builder_notice(builder, "The history has no Python stacks. " HOW_TO_RECORD " keeps them");
    builder_notice(builder, "A snapshot has only PyTorch's pool: no context, other processes, "
                            "kernels, compiles or holders. For those: " RECORD_IT);
}

static bool convert(struct reading *reading, struct error *error) {
    struct torch_snapshot *snapshot = &reading->snapshot;
    const struct pickle *pickle = &snapshot->pickle;
    const char *path = snapshot->builder->path;
    snapshot->items_left = LOOKS_PER_ITEM * (arrlenu(pickle->items) + arrlenu(pickle->nodes)) + 1;
    if (!find_pools(reading))
        return fail(error,
                    pickle->is_cut ? "%s is a pickle that is cut short before any segment"
                                   : "%s is a pickle, but not a PyTorch memory snapshot",
                    path);
    take_settings(reading);
    // What follows the histories in the file shows that they are whole.
    bool is_history_cut =
        pickle->is_cut && reading->has_history && !GET(pickle->root, "allocator_settings");
    for (size_t i = 0; i < reading->pool_count; i++) {
        if (is_history_cut)
            snapshot_pool_forget_end(&reading->pools[i]);
        snapshot_pool_begin(&reading->pools[i]);
    }
    explain_limits(reading, play_histories(reading));
    return snapshot->items_left ||
           fail(error, "%s refers to its own lists far more often than a snapshot does", path);
}

static bool read_snapshot(struct stream *stream, struct builder *builder, struct error *error) {
    AUTO_FREE struct reading *reading = zeroed_array(1, sizeof *reading);
    reading->snapshot.builder = builder;
    for (uint32_t device = 0; device < TRACE_MAX_DEVICES; device++) {
        reading->pools[device].snapshot = &reading->snapshot;
        reading->pools[device].device = device;
    }
    struct error cause;
    bool is_read = pickle_read(stream, &reading->snapshot.pickle, &cause)
                       ? convert(reading, error)
                       : fail(error, "cannot read the pickle %s: %s", builder->path, cause.message);
    for (size_t i = 0; i < reading->pool_count; i++)
        snapshot_pool_deinit(&reading->pools[i]);
    snapshot_deinit(&reading->snapshot);
    return is_read;
}

const struct importer SNAPSHOT_IMPORTER = {SOURCE_SNAPSHOT, recognizes, read_snapshot};
