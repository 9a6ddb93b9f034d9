// Every byte of one device at one moment. The lines up to "used" add up to it, and it is the figure
// that nvidia-smi shows. A line that the trace cannot give is NAN.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// X(NAME, JSON key, label)
#define LEDGER_LINES(X) \
    X(POOL_IN_USE, "pool_in_use", "pool, in use") \
    X(POOL_CACHED, "pool_cached", "pool, cached") \
    X(DIRECT, "direct", "direct blocks") \
    X(ROUNDING, "rounding", "rounding to pages") \
    X(LIBRARIES, "libraries", "libraries") \
    X(GRAPHS, "graphs", "CUDA graphs") \
    X(MODULES, "modules", "modules (kernels' code)") \
    X(CONTEXT, "context", "context") \
    X(OTHER_PROCESSES, "other_processes", "other processes") \
    X(UNEXPLAINED, "unexplained", "unexplained") \
    X(USED, "used", "used, as in nvidia-smi") \
    X(DRIVER, "driver", "the driver's own") \
    X(FREE, "free", "free") \
    X(TOTAL, "total", "the card")

// These add up to "pool, in use".
#define LEDGER_PARTS(X) \
    X(PARAMETERS, "parameters", "parameters") \
    X(GRADIENTS, "gradients", "gradients") \
    X(OPTIMIZER_STATE, "optimizer_state", "optimizer state") \
    X(ACTIVATIONS, "activations", "activations") \
    X(TEMPORARIES, "temporaries", "temporaries") \
    X(WORKSPACES, "workspaces", "cuBLAS workspaces") \
    X(OTHER, "other", "other tensors")

enum ledger_line {
#define X(NAME, key, label) LINE_##NAME,
    LEDGER_LINES(X)
#undef X
    LINE_LIMIT
};

enum ledger_part {
#define X(NAME, key, label) PART_##NAME,
    LEDGER_PARTS(X)
#undef X
    PART_LIMIT
};

struct ledger_name {
    const char *key;
    const char *label;
};

#define X(NAME, key, label) {key, label},
static const struct ledger_name LINE_NAMES[] = {LEDGER_LINES(X)};
static const struct ledger_name PART_NAMES[] = {LEDGER_PARTS(X)};
#undef X

// An nn.Module, with all that are inside it.
struct layer_total {
    const char *path;
    double bytes;
    double parts[PART_LIMIT];
    bool is_telling; // one of a few that do not overlap, and show where the memory is
};

// A named part of a line: one pool among several, or one of NCCL's communicators.
struct ledger_item {
    enum ledger_line line;
    const char *name;
    double bytes;
};

struct ledger {
    uint32_t device;
    const char *moment; // "peak", "failure", "end" or "at"
    const char *title;  // that, or the time or step
    double seconds;
    int64_t step;
    double lines[LINE_LIMIT];
    double sleeping;           // in use in a pool, but unmapped, and so in no line
    double pinned;             // on the host
    struct ledger_item *items; // an stb_ds array
    bool has_parts;
    double parts[PART_LIMIT];
    struct layer_total *layers; // an stb_ds array, largest first
};

// What the job would take with no blocks of its own; 0 where nothing was measured.
static inline double ledger_overhead(const struct ledger *ledger) {
    double bytes = 0;
    for (enum ledger_line line = LINE_ROUNDING; line <= LINE_UNEXPLAINED; line++)
        if (line != LINE_OTHER_PROCESSES && ledger->lines[line] > 0)
            bytes += ledger->lines[line];
    return bytes;
}
