// A block that is in no pool is given a segment of its own, as PyTorch's viewer needs.
#include <errno.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/symbol_names.h"
#include "analyzer/base/text.h"
#include "analyzer/diagnose/explain.h"
#include "analyzer/engine/summary/segment_map.h"
#include "analyzer/input/files/scratch_file.h"
#include "analyzer/output/export/exports.h"
#include "analyzer/output/export/pickler.h"

#define ENTRIES_PER_BATCH 1000
#define SMALL_SEGMENT_BYTES (2 * MIB)

// A history's entry, until all of its device's can be written together.
struct pool_change {
    const char *action;
    uint64_t address;
    uint64_t bytes;
    uint64_t stream;
    uint64_t time_ns;
    uint64_t tick;
    uint32_t stack;
    uint32_t device;
};

struct writing {
    FILE *out;
    FILE *changes;
    const struct summary *run;
    struct report report;
    uint32_t device_count;
    uint32_t *stack_memos; // by row; 0 until it is written
    uint32_t *frame_memos;
    uint32_t memos;
};

static void add_change(struct writing *writing, struct pool_change change, const char *action) {
    change.action = action;
    writing->device_count = MAX(writing->device_count, change.device + 1);
    fwrite(&change, sizeof change, 1, writing->changes);
}

static bool has_own_segment(enum account account) {
    return account == ACCOUNT_DIRECT || account == ACCOUNT_STREAM_ORDERED;
}

static void on_block(void *context, const struct block *block, uint32_t stack, uint64_t time_ns) {
    bool is_birth = !block->died_tick;
    struct pool_change change = {NULL,         block->address,
                                 block->bytes, block->stream,
                                 time_ns,      block->died_tick ?: block->born_tick,
                                 stack,        block->device};
    bool is_whole =
        has_own_segment(block->account) || (is_segment(block) && block->origin != ORIGIN_VIRTUAL);
    if (!block->address)
        return;
    if (is_birth && is_whole)
        add_change(context, change, "segment_alloc");
    struct pool_change request = change;
    request.bytes = block->requested_bytes;
    if (is_allocated(block))
        add_change(context, request, is_birth ? "alloc" : "free_requested");
    if (is_allocated(block) && !is_birth)
        add_change(context, request, "free_completed");
    if (!is_birth && (is_whole || is_segment(block)))
        add_change(context, change, is_whole ? "segment_free" : "segment_unmap");
}

static void on_event(void *context, struct engine *engine, const struct event *event) {
    struct pool_change change = {
        NULL,           event->address,      event->bytes,           event->stream,
        event->time_ns, engine_tick(engine), (uint32_t)event->stack, (uint32_t)event->device};
    const struct block *mapped =
        event->kind == EVENT_MAP ? engine_driver_block(engine, event->address) : NULL;
    change.device = mapped ? mapped->device : change.device;
    if (event->kind == EVENT_FAILURE && !event->segment)
        add_change(context, change, "oom");
    else if (mapped && is_segment(mapped))
        add_change(context, change, "segment_map");
}

static void put_number(struct writing *writing, const char *key, uint64_t number) {
    pickle_put_text(writing->out, key);
    pickle_put_number(writing->out, number);
}

static void put_text(struct writing *writing, const char *key, const char *text) {
    pickle_put_text(writing->out, key);
    pickle_put_text(writing->out, text);
}

static void put_key(struct writing *writing, const char *key, const char *opcodes) {
    pickle_put_text(writing->out, key);
    fputs(opcodes, writing->out);
}

static void put_frame(struct writing *writing, uint32_t row) {
    if (writing->frame_memos[row]) {
        pickle_put_again(writing->out, writing->frame_memos[row]);
        return;
    }
    const struct frame *frame = &writing->run->trace->frames[row];
    struct texts texts = {0};
    fputs(OPEN_DICT, writing->out);
    put_text(writing, "filename", *frame->file ? frame->file : frame->module);
    put_text(writing, "name", function_name(&texts, frame->function));
    put_number(writing, "line", frame->line);
    fputs(CLOSE_DICT, writing->out);
    pickle_put_memo(writing->out, writing->frame_memos[row] = ++writing->memos);
    texts_deinit(&texts);
}

// Ends the dict that they are in.
static void put_frames(struct writing *writing, uint32_t stack) {
    const struct stack *stacks = writing->run->trace->stacks;
    if (writing->stack_memos[stack]) {
        put_key(writing, "frames", "");
        pickle_put_again(writing->out, writing->stack_memos[stack]);
    } else {
        put_key(writing, "frames", OPEN_LIST);
        for (uint32_t each = stack; each; each = stacks[each].parent)
            put_frame(writing, stacks[each].frame);
        fputs(CLOSE_LIST, writing->out);
        pickle_put_memo(writing->out, writing->stack_memos[stack] = ++writing->memos);
    }
    fputs(CLOSE_DICT, writing->out);
}

static void put_history(struct writing *writing, uint32_t device) {
    const struct ledger *failure = report_ledger(&writing->report, device, "failure");
    uint64_t free_bytes = failure ? (uint64_t)fmax(failure->lines[LINE_FREE], 0) : 0;
    rewind(writing->changes);
    fputs(OPEN_LIST, writing->out);
    uint64_t count = 0;
    for (struct pool_change change; fread(&change, sizeof change, 1, writing->changes) == 1;) {
        if (change.device != device || change.tick > last_loop(writing->run)->end_tick)
            continue;
        fputs(++count % ENTRIES_PER_BATCH ? OPEN_DICT : CLOSE_LIST "(" OPEN_DICT, writing->out);
        put_text(writing, "action", change.action);
        if (strcmp(change.action, "oom") == 0)
            put_number(writing, "device_free", free_bytes);
        else
            put_number(writing, "addr", change.address);
        put_number(writing, "size", change.bytes);
        put_number(writing, "stream", change.stream & INT32_MAX);
        // 0 would mean that it has no time.
        put_number(writing, "time_us", change.time_ns / 1000 + 1);
        put_frames(writing, change.stack);
    }
    fputs(CLOSE_LIST, writing->out);
}

// With no entry, a free piece.
static void put_block(struct writing *writing, uint64_t address, uint64_t end,
                      const struct block *entry) {
    if (end <= address)
        return;
    fputs(OPEN_DICT, writing->out);
    put_number(writing, "address", address);
    put_number(writing, "size", end - address);
    put_number(writing, "requested_size", entry ? entry->requested_bytes : 0);
    put_text(writing, "state", entry ? "active_allocated" : "inactive");
    put_frames(writing, entry ? writing->run->sites[entry->site].key.stack : 0);
}

static void put_segment(struct writing *writing, const struct segment_map *map,
                        const struct mapped_segment *segment) {
    const struct block *whole = &segment->whole;
    fputs(OPEN_DICT, writing->out);
    put_number(writing, "device", whole->device);
    put_number(writing, "address", whole->address);
    put_number(writing, "total_size", whole->bytes);
    put_text(writing, "segment_type", whole->bytes <= SMALL_SEGMENT_BYTES ? "small" : "large");
    put_key(writing, "is_expandable", whole->origin == ORIGIN_VIRTUAL ? PICKLE_TRUE : PICKLE_FALSE);
    put_number(writing, "segment_pool_id", 0);
    pickle_put_number(writing->out, 0);
    fputs(PICKLE_PAIR, writing->out);
    put_key(writing, "blocks", OPEN_LIST);
    uint64_t at = whole->address;
    uint64_t allocated = 0;
    uint64_t requested = 0;
    uint64_t stream = 0;
    for (size_t i = 0; i < segment->count; i++) {
        const struct block *block = &map->blocks[segment->first + i];
        put_block(writing, at, block->address, NULL);
        put_block(writing, block->address, at = block->address + block->bytes, block);
        allocated += block->bytes;
        requested += block->requested_bytes;
        stream = block->stream & INT32_MAX;
    }
    put_block(writing, at, whole->address + whole->bytes, NULL);
    fputs(CLOSE_LIST, writing->out);
    put_number(writing, "stream", stream);
    put_number(writing, "allocated_size", allocated);
    put_number(writing, "active_size", allocated);
    put_number(writing, "requested_size", requested);
    put_frames(writing, 0);
}

static void put_segments(struct writing *writing, const struct snapshot *end) {
    struct segment_map map = segment_map_of(end);
    FOR_EACH (segment, map.segments)
        put_segment(writing, &map, segment);
    FOR_EACH (entry, end->blocks)
        if (has_own_segment(entry->account) && entry->address)
            put_segment(writing, &(struct segment_map){.blocks = entry},
                        &(struct mapped_segment){*entry, 0, 1});
    // A profile has blocks, and no segments.
    for (ptrdiff_t i = 0; !map.segments && i < arrlen(map.blocks); i++)
        put_segment(writing, &map, &(struct mapped_segment){map.blocks[i], (size_t)i, 1});
    segment_map_deinit(&map);
}

static void put_snapshot(struct writing *writing) {
    const struct trace *trace = writing->run->trace;
    AUTO_FREE uint32_t *memos =
        zeroed_array(trace->stack_count + trace->frame_count, sizeof *memos);
    writing->stack_memos = memos;
    writing->frame_memos = memos + trace->stack_count;
    fputs(PICKLE_START OPEN_DICT, writing->out);
    put_key(writing, "segments", OPEN_LIST);
    for (uint32_t device = 0; device < writing->device_count; device++)
        if (snapshot_at(writing->run, device, MOMENT_END))
            put_segments(writing, snapshot_at(writing->run, device, MOMENT_END));
    fputs(CLOSE_LIST, writing->out);
    put_key(writing, "device_traces", OPEN_LIST);
    for (uint32_t device = 0; device < writing->device_count; device++)
        put_history(writing, device);
    fputs(CLOSE_LIST CLOSE_DICT PICKLE_STOP, writing->out);
}

bool export_snapshot(struct input input, FILE *out, struct error *error) {
    char path[PATH_MAX];
    int file = scratch_file_create(path, error);
    if (file < 0)
        return false;
    unlink(path);
    struct writing writing = {.out = out, .changes = fdopen(file, "w+")};
    struct observer observer = {&writing, on_event, on_block};
    struct recording recording;
    bool is_read =
        recording_read(&recording, input, (struct engine_options){.observer = observer}, error) &&
        recording_has_blocks(&recording, error) &&
        ((fflush(writing.changes) == 0 && !ferror(writing.changes)) ||
         fail(error, "cannot write %s: %s. Set TMPDIR", path, strerror(errno)));
    writing.run = recording.summary;
    if (is_read) {
        explain(recording.summary, &writing.report);
        put_snapshot(&writing);
        report_deinit(&writing.report);
    }
    fclose(writing.changes);
    recording_deinit(&recording);
    return is_read;
}
