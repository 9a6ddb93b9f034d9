// From stacks to the lines that a report shows.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// The user's own line in this stack. Files under the job's folder are given relative to it.
struct place place_of(const struct summary *run, uint32_t stack, struct texts *texts);

// The stack's innermost frame, whoever's it is.
struct place place_at(const struct trace *trace, uint32_t stack, struct texts *texts);

// The same for a frame of an installed package.
struct place library_place_at(const struct trace *trace, uint32_t stack, struct texts *texts);
// A kernel's name, or "memcpy" or "memset".
const char *use_name(const struct trace *trace, uint32_t use, struct texts *texts);

// A share of no known size at that line, with its caller where the line is a helper's.
struct share share_at(const struct summary *run, uint32_t stack, struct texts *texts);

struct contribution {
    const struct site *site;
    int64_t bytes;
    struct rate rate;
};

// Adds up contributions by line, largest first. With `by_caller`, and only a line or two, each
// gets a share per calling line. Both arrays are stb_ds's.
struct share *shares_of(const struct summary *run, const struct contribution *contributions,
                        bool by_caller, struct texts *texts);

// What the job was doing, as in `struct whereabouts`; or NULL. `root` is the model, if it is known.
const char *phase_of(const struct summary *run, const struct stack_info *info,
                     const struct layer *root);
