// Reads a trace, which may be damaged or still being written. Whatever it hands out is safe to
// use as an index: every id in a row or an event is 0 or names a row that was loaded.
#pragma once

#include <stddef.h>

#include "schema/chunk.h"
#include "schema/tables.h"

// The small tables, by id. Row 0 of `strings`, `frames` and `stacks` is blank.
struct trace {
    const char **strings;
    size_t string_count;
    struct frame *frames;
    size_t frame_count;
    struct stack *stacks;
    size_t stack_count;
    const char **notices;
    size_t notice_count;
    struct device devices[TRACE_MAX_DEVICES]; // with no name where none was recorded
    void (*on_progress)(double share);        // if set, is told how far each cursor has got
    struct trace_file *file;
};

// What a scan had to leave out.
struct trace_losses {
    uint64_t missing_bytes; // from the end of the file
    uint64_t damaged_chunks;
    uint64_t damaged_events; // in those chunks, or naming a row that is not there
    struct error first_damage;
    struct chunk_skipped skipped;
};

struct trace *trace_open(const char *path, struct error *error);
void trace_close(struct trace *trace);

// Writes a copy of it into `path`, which is new or empty.
bool trace_save(const struct trace *trace, const char *path, struct error *error);

// The value of a RUN_ key, or NULL.
const char *trace_run_value(const struct trace *trace, const char *key);

// Each key in turn, then NULL.
const char *trace_run_key(const struct trace *trace, size_t index);

// Whether the file that it was made from could not give one of these: a set of enum lack.
bool trace_lacks(const struct trace *trace, unsigned lacks);
// `source` is a SOURCE_ value.
bool trace_is_from(const struct trace *trace, const char *source);

// 0 if it was not recorded. It is also the id of the main thread.
uint64_t trace_pid(const struct trace *trace);

// Gives, in order, the events that were in the file when it was opened.
struct trace_cursor;

struct trace_cursor *trace_cursor_create(const struct trace *trace, struct trace_losses *losses,
                                         struct error *error);
// False if the file failed before its end.
bool trace_cursor_destroy(struct trace_cursor *cursor, struct error *error);
// `event->addresses` lasts until the next call.
bool trace_cursor_next(struct trace_cursor *cursor, struct event *event);

typedef void event_visitor(void *context, const struct event *event);

// Visits all that a cursor gives.
bool trace_scan(const struct trace *trace, event_visitor *visit, void *context,
                struct trace_losses *losses, struct error *error);
// The same, but quicker: launches come with no addresses.
bool trace_skim(const struct trace *trace, event_visitor *visit, void *context,
                struct error *error);
