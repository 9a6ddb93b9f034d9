// Writes a trace. Nothing reaches the file before a commit, and a commit holds a chunk together
// with every row that it refers to. After a failure every call does nothing, and the next commit
// reports the cause. For one thread at a time.
#pragma once

#include "schema/error.h"
#include "schema/event.h"
#include "schema/tables.h"

struct trace_writer;

// `path` is new or empty.
struct trace_writer *trace_writer_create(const char *path, struct error *error);
// Drops whatever was not committed.
void trace_writer_destroy(struct trace_writer *writer);

void trace_writer_set_run(struct trace_writer *writer, const char *key, const char *value);
void trace_writer_set_device(struct trace_writer *writer, uint32_t id, const struct device *device);
void trace_writer_add_notice(struct trace_writer *writer, const char *text);

// Each returns the new row's id.
uint32_t trace_writer_add_string(struct trace_writer *writer, const char *text);
uint32_t trace_writer_add_frame(struct trace_writer *writer, const struct frame *frame);
uint32_t trace_writer_add_stack(struct trace_writer *writer, struct stack stack);

void trace_writer_add_event(struct trace_writer *writer, const struct event *event);

// While a reader holds the file, this succeeds and leaves the rows for the next commit.
bool trace_writer_commit(struct trace_writer *writer, struct error *error);
// The last commit, which marks the run as finished.
bool trace_writer_finish(struct trace_writer *writer, struct error *error);
