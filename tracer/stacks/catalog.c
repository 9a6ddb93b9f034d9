#include "tracer/stacks/catalog.h"
#include "tracer/core/messages.h"

#include <xxhash.h>

#include "schema/basics.h"
#include "tracer/core/table.h"
#include "tracer/stacks/python.h"
#include "tracer/stacks/source_line.h"
#include "tracer/stacks/symbols.h"

struct entry {
    uint64_t key;
    uint32_t row;
};

// Several rows only for a return address inside inlined code.
struct native_entry {
    uint64_t key;
    uint32_t count;
    uint32_t rows[SYMBOLS_MAX_INLINED];
};

static struct table by_key = {.row_bytes = sizeof(struct entry)};
static struct table by_return_address = {.row_bytes = sizeof(struct native_entry)};
static struct table frames_by_content = {.row_bytes = sizeof(struct entry)};
static struct table stacks_by_parent_and_frame = {.row_bytes = sizeof(struct entry)};

static uint32_t find(const struct table *table, uint64_t key) {
    const struct entry *entry = key ? table_find(table, key) : NULL;
    return entry ? entry->row : 0;
}

// With no memory the entry is not kept, and its row is made again the next time.
static uint32_t remember_row(struct table *table, uint64_t key, uint32_t row) {
    struct entry *entry = key ? table_add(table, key) : NULL;
    if (entry)
        entry->row = row;
    return row;
}

static uint32_t row_of(uint64_t key) {
    return find(&by_key, key);
}

static void add_string(struct trace_writer *trace, uint64_t key, const char *text) {
    if (!find(&by_key, key))
        remember_row(&by_key, key, trace_writer_add_string(trace, text));
}

// Calls on one line share a frame, until the job rewrites that line.
static uint32_t frame_row(struct trace_writer *trace, struct frame frame) {
    struct source_line source = source_line_read(frame.file, frame.line);
    uint64_t key = frame.line ?: frame.offset;
    const char *parts[] = {frame.module, frame.function, frame.file, source.text};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        key = XXH3_64bits_withSeed(parts[i], strlen(parts[i]), key);
    uint32_t row = find(&frames_by_content, key);
    if (row)
        return row;
    frame.source = source.text;
    return remember_row(&frames_by_content, key, trace_writer_add_frame(trace, &frame));
}

static void add_python_frame(struct trace_writer *trace, uint64_t key, const char *file,
                             const char *function, uint64_t line) {
    struct frame frame = {.language = LANGUAGE_PYTHON,
                          .module = "",
                          .function = function,
                          .file = file,
                          .line = (uint32_t)line,
                          .is_last_statement = line & IS_LAST_STATEMENT};
    // Our own Python is no part of the job. Its frames get no row, and are left out of stacks.
    if (!find(&by_key, key) && !starts_with(file, HELPER_FILE_PREFIX))
        remember_row(&by_key, key, frame_row(trace, frame));
}

static uint32_t stack_row(struct trace_writer *trace, uint32_t parent, uint32_t frame) {
    uint64_t key = (uint64_t)parent << 32 | frame;
    return find(&stacks_by_parent_and_frame, key)
               ?: remember_row(&stacks_by_parent_and_frame, key,
                               trace_writer_add_stack(trace, (struct stack){parent, frame}));
}

static const struct native_entry *native_frames(struct trace_writer *trace,
                                                uint64_t return_address) {
    struct native_entry *entry = table_find(&by_return_address, return_address);
    if (entry || !(entry = table_add(&by_return_address, return_address)))
        return entry;
    struct frame frames[SYMBOLS_MAX_INLINED];
    entry->count = symbols_describe(return_address, frames);
    for (uint32_t i = 0; i < entry->count; i++)
        entry->rows[i] = frame_row(trace, frames[i]);
    return entry;
}

// A new stack mostly shares its outer frames with the one before, and then needs no lookup.
static uint32_t python_rows(struct trace_writer *trace, const uint64_t *keys, uint32_t count) {
    static struct entry last[MAX_PYTHON_FRAMES];
    static uint32_t last_count;
    uint32_t depth = 0;
    while (depth < MIN(count, last_count) && last[depth].key == keys[count - 1 - depth])
        depth++;
    for (last_count = count; depth < count; depth++) {
        uint64_t key = keys[count - 1 - depth];
        uint32_t parent = depth ? last[depth - 1].row : 0;
        uint32_t frame = row_of(key);
        last[depth] = (struct entry){key, frame ? stack_row(trace, parent, frame) : parent};
    }
    return count ? last[count - 1].row : 0;
}

static void add_stack(struct trace_writer *trace, const struct stack_message *stack) {
    if (find(&by_key, stack->key))
        return;
    uint32_t row = python_rows(trace, stack->frames + stack->native_count, stack->python_count);
    for (uint32_t i = stack->native_count; i-- > 0;) {
        const struct native_entry *frames = native_frames(trace, stack->frames[i]);
        for (uint32_t inlined = frames ? frames->count : 0; inlined-- > 0;)
            row = stack_row(trace, row, frames->rows[inlined]);
    }
    remember_row(&by_key, stack->key, row);
}

const struct catalog CATALOG = {row_of, add_string, add_python_frame, add_stack};
