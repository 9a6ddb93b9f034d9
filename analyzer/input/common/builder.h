// What every importer writes through: a trace whose strings, frames and stacks are each kept once.
#pragma once

#include "schema/trace_writer.h"

// Longer text is cut. Beyond this many strings, frames or stacks, new ones are left out.
#define MAX_IMPORTED_TEXT 4096
#define MAX_IMPORTED_ROWS (1 << 21)

struct builder {
    struct trace_writer *writer;
    const char *path; // of the input
    struct row_by_hash *strings;
    struct row_by_hash *frames;
    struct row_by_hash *stacks;
    uint64_t events;
    uint64_t rows;
    uint64_t rows_not_understood;
    char first_not_understood[81];
    unsigned lacks;
    bool is_full;
};

// Names the input's kind, marks the trace as finished, and frees the builder's own memory.
void builder_finish(struct builder *builder, const char *source);

// Every line, row or entry of the input is counted. `text` may be NULL.
void builder_count(struct builder *builder, bool is_understood, const char *text);
// Writes those counts. builder_finish does it too.
void builder_account(struct builder *builder);
// A whole number for the `run` table, unless it is NAN.
void builder_figure(struct builder *builder, const char *key, double figure);

// Says that the input cannot give these: a set of enum lack.
void builder_lack(struct builder *builder, unsigned lacks);
void builder_notice(struct builder *builder, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
// The same, of an input that was cut short or damaged.
#define builder_note_cut(builder, ...) \
    (trace_writer_set_run((builder)->writer, RUN_CUT, "1"), builder_notice(builder, __VA_ARGS__))
void builder_device(struct builder *builder, uint64_t id, const char *name, uint64_t total_bytes);

// Each returns a row.
uint32_t builder_string(struct builder *builder, const char *text);
uint32_t builder_python_frame(struct builder *builder, const char *file, uint32_t line,
                              const char *function, const char *source);
uint32_t builder_native_frame(struct builder *builder, const char *module, const char *function);
// The stack of `frame` called from `parent`; `parent` itself at a limit.
uint32_t builder_call(struct builder *builder, uint32_t parent, uint32_t frame);

void builder_event(struct builder *builder, const struct event *event);
