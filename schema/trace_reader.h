// Reads a trace's tables. It may be damaged or still being written. Whatever it hands out is safe
// to use as an index: every id in a row or an event is 0 or names a row that was loaded.
#pragma once

#include <stddef.h>

#include "schema/error.h"
#include "schema/event.h"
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

struct trace *trace_open(const char *path, struct error *error);
void trace_close(struct trace *trace);

// Takes in what a running job has written since. Pointers to rows, and the texts of the run, its
// notices and its devices, do not outlast this.
bool trace_refresh(struct trace *trace, struct error *error);

// Whether it was opened from this path, which still names the same file.
bool trace_is_at(const struct trace *trace, const char *path);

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
