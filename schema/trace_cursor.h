// A trace's events in order, a chunk at a time. Every id in an event is 0 or names a row that was
// loaded; an event that is out of range is counted and left out. The next chunks are unpacked on
// another thread.
#pragma once

#include "schema/chunk.h"
#include "schema/trace_reader.h"

// What a cursor had to leave out.
struct trace_losses {
    uint64_t missing_bytes; // from the end of the file
    uint64_t damaged_chunks;
    uint64_t damaged_events; // in those chunks, or naming a row that is not there
    struct error first_damage;
    struct chunk_skipped skipped;
};

struct pool_size {
    uint64_t device;
    uint64_t pool; // the driver's handle
    uint64_t time_ns;
    uint64_t bytes;
};

// The events of one chunk. It lasts until its cursor gives the next.
struct event_batch {
    const struct trace *trace;
    struct trace_losses *losses; // of all that the cursor has given
    struct chunk_decoder *decoder;
    // CUPTI reports the sizes of the driver's pools up to a second late. These are from this chunk
    // and the next few, and each is given once.
    const struct pool_size *pool_sizes;
    size_t pool_size_count;
};

// Counts the event as lost, if it is.
bool event_batch_admits(const struct event_batch *batch, const struct event *event);

// NULL after the last. An event lasts until the next call.
static inline const struct event *event_batch_next(const struct event_batch *batch) {
    for (bool is_past_limit;;) {
        const struct event *event = chunk_decoder_next_checked(batch->decoder, &is_past_limit);
        if (!event || (!is_past_limit && event->spare_bytes <= event->bytes) ||
            event_batch_admits(batch, event))
            return event;
    }
}

struct trace_cursor;

struct trace_cursor *trace_cursor_create(const struct trace *trace, struct trace_losses *losses,
                                         struct error *error);
// False if the file failed before its end.
bool trace_cursor_destroy(struct trace_cursor *cursor, struct error *error);

// NULL after the last chunk that the trace had when it was opened or refreshed.
const struct event_batch *trace_cursor_next_batch(struct trace_cursor *cursor);
// `event->addresses` lasts until the next call.
bool trace_cursor_next(struct trace_cursor *cursor, struct event *event);

// It gives no more if the file has failed, or if the job has folded the chunk that it had reached.
bool trace_cursor_can_go_on(const struct trace_cursor *cursor);
bool trace_cursor_was_overtaken(const struct trace_cursor *cursor);

// Visits all that a cursor gives.
bool trace_scan(const struct trace *trace, event_visitor *visit, void *context,
                struct trace_losses *losses, struct error *error);
