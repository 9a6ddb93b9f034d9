// Writes a trace. Nothing reaches the file before a commit, and a commit holds a chunk together
// with every row that it refers to. After a failure every call does nothing, and the next commit
// reports the cause. For one thread at a time.
#pragma once

#include "schema/chunk.h"
#include "schema/tables.h"

struct trace_writer;

// The bytes of a trace with nothing in it, which the caller frees. NULL if there is no memory.
void *trace_blank(size_t *size);

// `path` is new, empty or blank.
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

// The pages in use, committed or not.
uint64_t trace_writer_bytes(struct trace_writer *writer);
// Of the chunks after this one.
uint64_t trace_writer_bytes_after(struct trace_writer *writer, int64_t id);
// Gives back pages that are not in use, as far as is needed.
void trace_writer_shrink_to(struct trace_writer *writer, uint64_t bytes);
void trace_writer_limit_chunks(struct trace_writer *writer, size_t plain_bytes);
// The first chunk after `id`, which becomes its own. Its data lasts until the next call.
bool trace_writer_next_chunk(struct trace_writer *writer, int64_t *id, struct chunk *chunk);
// Puts these in the place of the chunks after `after_id` up to `last_id`, which are no fewer.
void trace_writer_replace_chunks(struct trace_writer *writer, int64_t after_id, int64_t last_id,
                                 const struct chunk *chunks, size_t count);

// If a reader holds the file, this succeeds and leaves the rows for the next commit, which does not
// wait for that reader again.
bool trace_writer_commit(struct trace_writer *writer, struct error *error);
// The same, but it leaves nothing.
bool trace_writer_commit_now(struct trace_writer *writer, struct error *error);
// Until the next commit, no one else can start to write. They can still read.
void trace_writer_keep_others_out(struct trace_writer *writer);
// The last commit, which marks the run as finished.
bool trace_writer_finish(struct trace_writer *writer, struct error *error);
