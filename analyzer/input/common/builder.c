#include "analyzer/input/common/builder.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"

#define EVENTS_PER_COMMIT (1 << 18)

// A stack's own key is exact. Its depth is kept under its row, with this bit.
#define DEPTH_OF (1ULL << 63)

struct row_by_hash {
    uint64_t key;
    uint32_t value;
};

void builder_count(struct builder *builder, bool is_understood, const char *text) {
    builder->rows++;
    if (is_understood || builder->rows_not_understood++ || !text)
        return;
    text += strspn(text, " \t");
    size_t size = text_size_within(text, sizeof builder->first_not_understood - 1);
    snprintf(builder->first_not_understood, sizeof builder->first_not_understood, "%.*s", (int)size,
             text);
}

void builder_figure(struct builder *builder, const char *key, double figure) {
    char text[32];
    snprintf(text, sizeof text, "%.0f", figure);
    if (!isnan(figure))
        trace_writer_set_run(builder->writer, key, text);
}

void builder_account(struct builder *builder) {
    const char *first = builder->first_not_understood;
    builder_figure(builder, RUN_ROWS, (double)builder->rows);
    builder_figure(builder, RUN_ROWS_NOT_UNDERSTOOD, (double)builder->rows_not_understood);
    if (builder->rows_not_understood)
        builder_notice(builder, "%s of its %s %s could not be understood, and %s left out%s%s%s",
                       as_count(builder->rows_not_understood).text, as_count(builder->rows).text,
                       *first ? "lines" : "entries",
                       builder->rows_not_understood == 1 ? "was" : "were",
                       *first ? ". The first is \"" : "", first, *first ? "\"" : "");
}

void builder_finish(struct builder *builder, const char *source) {
    builder_account(builder);
    if (builder->is_full)
        builder_notice(builder, "It has over %d names or stacks, so some stacks are cut short",
                       MAX_IMPORTED_ROWS);
    char lacks[16];
    snprintf(lacks, sizeof lacks, "%u", builder->lacks);
    trace_writer_set_run(builder->writer, RUN_LACKS, lacks);
    trace_writer_set_run(builder->writer, RUN_SOURCE, source);
    trace_writer_set_run(builder->writer, RUN_FINISHED, "1");
    hmfree(builder->strings);
    hmfree(builder->frames);
    hmfree(builder->stacks);
}

void builder_lack(struct builder *builder, unsigned lacks) {
    builder->lacks |= lacks;
}

void builder_notice(struct builder *builder, const char *format, ...) {
    char text[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    trace_writer_add_notice(builder->writer, text);
}

void builder_device(struct builder *builder, uint64_t id, const char *name, uint64_t total_bytes) {
    struct device device = {name, "", total_bytes <= TRACE_MAX_BYTES ? total_bytes : 0};
    if (id < TRACE_MAX_DEVICES)
        trace_writer_set_device(builder->writer, (uint32_t)id, &device);
}

static uint64_t hash_text(uint64_t seed, const char *text) {
    return stbds_hash_bytes((void *)text, strnlen(text, MAX_IMPORTED_TEXT), seed);
}

static bool has_room(struct builder *builder, ptrdiff_t rows) {
    builder->is_full |= rows >= MAX_IMPORTED_ROWS;
    return rows < MAX_IMPORTED_ROWS;
}

uint32_t builder_string(struct builder *builder, const char *text) {
    uint64_t key = hash_text(0, text);
    uint32_t row = hmget(builder->strings, key);
    if (!row && *text && has_room(builder, hmlen(builder->strings))) {
        AUTO_FREE char *cut = strndup(text, MAX_IMPORTED_TEXT);
        row = trace_writer_add_string(builder->writer, cut);
        hmput(builder->strings, key, row);
    }
    return row;
}

static uint32_t add_frame(struct builder *builder, struct frame frame) {
    const char **place = frame.language == LANGUAGE_PYTHON ? &frame.file : &frame.module;
    uint64_t key = hash_text(hash_text(frame.line * 2ULL + frame.language, *place), frame.function);
    uint32_t row = hmget(builder->frames, key);
    if (!row && has_room(builder, hmlen(builder->frames))) {
        AUTO_FREE char *cut_place = strndup(*place, MAX_IMPORTED_TEXT);
        AUTO_FREE char *cut_function = strndup(frame.function, MAX_IMPORTED_TEXT);
        *place = cut_place;
        frame.function = cut_function;
        row = trace_writer_add_frame(builder->writer, &frame);
        hmput(builder->frames, key, row);
    }
    return row;
}

uint32_t builder_python_frame(struct builder *builder, const char *file, uint32_t line,
                              const char *function, const char *source) {
    return add_frame(builder,
                     (struct frame){LANGUAGE_PYTHON, "", function, file, line, source, false, 0});
}

uint32_t builder_native_frame(struct builder *builder, const char *module, const char *function) {
    return add_frame(builder,
                     (struct frame){LANGUAGE_NATIVE, module, function, "", 0, "", false, 0});
}

uint32_t builder_call(struct builder *builder, uint32_t parent, uint32_t frame) {
    uint64_t key = (uint64_t)parent << 32 | frame;
    uint32_t row = hmget(builder->stacks, key);
    if (row || !frame)
        return row ?: parent;
    uint32_t depth = hmget(builder->stacks, DEPTH_OF | parent) + 1;
    if (depth >= TRACE_MAX_STACK_DEPTH || !has_room(builder, hmlen(builder->stacks) / 2))
        return parent;
    row = trace_writer_add_stack(builder->writer, (struct stack){parent, frame});
    hmput(builder->stacks, key, row);
    hmput(builder->stacks, DEPTH_OF | row, depth);
    return row;
}

// A commit that fails is reported by the last one.
void builder_event(struct builder *builder, const struct event *event) {
    trace_writer_add_event(builder->writer, event);
    if (++builder->events % EVENTS_PER_COMMIT == 0)
        trace_writer_commit(builder->writer, &(struct error){0});
}
