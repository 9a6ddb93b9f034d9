// The part of a trace that is being folded, and the passes over it. docs/trace-format.md says what
// a fold keeps. Each pass reads the trace from its start, to know the blocks that are older.
#pragma once

#include "schema/chunk.h"
#include "schema/trace_writer.h"
#include "tracer/core/table.h"

// What the passes have decided about an event.
enum fate {
    FATE_DROPPED = 1,
    FATE_STARTS_FOLD = 2,
    FATE_KEEPS_BLOCKS = 4,       // whatever is alive just after it is kept
    FATE_KEEPS_DRIVER_BLOCKS = 8 // the same, without the blocks inside pools
};

// Of an event that is older than the stretch.
#define BEFORE_STRETCH UINT32_MAX

struct stretch {
    struct trace_writer *trace;
    int64_t after_chunk;
    int64_t last_chunk;
    uint64_t first_ns;
    uint64_t last_ns;
    size_t event_count;
    uint8_t *fates;
    // Called between chunks, so that the job's events go on being written.
    void (*breathe)(struct trace_writer *trace);
    bool has_failed;
};

// A block that is known by its address.
struct live_block {
    uint64_t key;
    uint64_t bytes;
    uint32_t birth; // its event's index
    uint32_t site;  // for the pass's own use
};

// `block` is the one that the event makes or frees, or NULL.
typedef void fold_visitor(void *context, const struct event *event, uint32_t index,
                          struct live_block *block);

void stretch_scan(struct stretch *stretch, fold_visitor *visit, void *context);

static inline bool is_inside_pool(const struct event *event) {
    return event->origin == ORIGIN_POOL || event->origin == ORIGIN_OTHER_POOL;
}

// Decides each event's fate.
void stretch_plan(struct stretch *stretch);
// Puts the folds in the place of the stretch's chunks, and returns the id of the last of them.
int64_t stretch_rewrite(struct stretch *stretch);
