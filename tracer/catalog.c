#include "tracer/catalog.h"

#include <xxhash.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)XXH3_64bits(key, length))
#include <uthash.h>

#include "tracer/stacks/source_line.h"
#include "tracer/stacks/symbols.h"

struct entry {
    uint64_t key;
    UT_hash_handle hh;
    uint32_t count;
    uint32_t rows[]; // several only for a return address inside inlined code
};

static struct entry *by_key;
static struct entry *by_return_address;
static struct entry *frames_by_content;
static struct entry *stacks_by_parent_and_frame;

static struct entry *find(struct entry *table, uint64_t key) {
    struct entry *entry;
    HASH_FIND(hh, table, &key, sizeof key, entry);
    return entry;
}

// With no memory the entry is not kept, and its rows are made again the next time.
static void remember(struct entry **table, uint64_t key, const uint32_t *rows, uint32_t count) {
    struct entry *entry = calloc(1, sizeof *entry + count * sizeof *rows);
    if (!entry)
        return;
    entry->key = key;
    entry->count = count;
    memcpy(entry->rows, rows, count * sizeof *rows);
    HASH_ADD(hh, *table, key, sizeof key, entry);
    if (!entry->hh.tbl)
        free(entry);
}

static uint32_t remember_row(struct entry **table, uint64_t key, uint32_t row) {
    remember(table, key, &row, 1);
    return row;
}

uint32_t catalog_row(uint64_t key) {
    const struct entry *entry = key ? find(by_key, key) : NULL;
    return entry ? entry->rows[0] : 0;
}

void catalog_add_string(struct trace_writer *trace, uint64_t key, const char *text) {
    if (!find(by_key, key))
        remember_row(&by_key, key, trace_writer_add_string(trace, text));
}

// Calls on one line share a frame.
static uint32_t frame_row(struct trace_writer *trace, struct frame frame) {
    uint64_t key = frame.line ?: frame.offset;
    const char *parts[] = {frame.module, frame.function, frame.file};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        key = XXH3_64bits_withSeed(parts[i], strlen(parts[i]), key);
    const struct entry *entry = find(frames_by_content, key);
    if (entry)
        return entry->rows[0];
    struct source_line source = source_line_read(frame.file, frame.line);
    frame.source = source.text;
    frame.is_last_statement = frame.language == LANGUAGE_PYTHON && source.is_last_statement;
    return remember_row(&frames_by_content, key, trace_writer_add_frame(trace, &frame));
}

void catalog_add_python_frame(struct trace_writer *trace, uint64_t key, const char *file,
                              const char *function, uint32_t line) {
    struct frame frame = {.language = LANGUAGE_PYTHON,
                          .module = "",
                          .function = function,
                          .file = file,
                          .line = line};
    if (!find(by_key, key))
        remember_row(&by_key, key, frame_row(trace, frame));
}

static uint32_t stack_row(struct trace_writer *trace, uint32_t parent, uint32_t frame) {
    uint64_t key = (uint64_t)parent << 32 | frame;
    const struct entry *entry = find(stacks_by_parent_and_frame, key);
    if (entry)
        return entry->rows[0];
    return remember_row(&stacks_by_parent_and_frame, key,
                        trace_writer_add_stack(trace, (struct stack){parent, frame}));
}

static const struct entry *native_frames(struct trace_writer *trace, uint64_t return_address) {
    if (!find(by_return_address, return_address)) {
        struct frame frames[SYMBOLS_MAX_INLINED];
        uint32_t rows[SYMBOLS_MAX_INLINED];
        uint32_t count = symbols_describe(return_address, frames);
        for (uint32_t i = 0; i < count; i++)
            rows[i] = frame_row(trace, frames[i]);
        remember(&by_return_address, return_address, rows, count);
    }
    return find(by_return_address, return_address);
}

void catalog_add_stack(struct trace_writer *trace, const struct stack_message *stack) {
    if (find(by_key, stack->key))
        return;
    uint32_t row = 0;
    for (uint32_t i = stack->python_count; i-- > 0;)
        row = stack_row(trace, row, catalog_row(stack->frames[stack->native_count + i]));
    for (uint32_t i = stack->native_count; i-- > 0;) {
        const struct entry *frames = native_frames(trace, stack->frames[i]);
        for (uint32_t inlined = frames ? frames->count : 0; inlined-- > 0;)
            row = stack_row(trace, row, frames->rows[inlined]);
    }
    remember_row(&by_key, stack->key, row);
}
