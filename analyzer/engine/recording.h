// An input and its summary: what every command starts from.
#pragma once

#include "analyzer/engine/engine.h"
#include "analyzer/input/input.h"

struct recording {
    struct trace *trace;
    struct summary *summary;
    // Only while a job is followed.
    struct engine *engine;
    struct trace_cursor *cursor;
    struct trace_losses *losses;
};

// The caller deinitializes it whether or not this succeeds. It fails too if a moment that was asked
// for never came.
bool recording_read(struct recording *recording, struct input input, struct engine_options options,
                    struct error *error);
void recording_deinit(struct recording *recording);

// For a trace that is still being written; the recording starts as zeros. Reads on from where it
// had got to, for about `time_ns`, and makes a new summary. `is_behind` says that there is more to
// read.
bool recording_follow(struct recording *recording, const char *path, struct engine_options options,
                      uint64_t time_ns, bool *is_behind, struct error *error);

// Fails, naming the input, if nothing in it counts as allocated.
bool recording_has_blocks(const struct recording *recording, struct error *error);
