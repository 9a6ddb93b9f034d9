// What each place in the program has made, and what became of it. A site is a stack on a device,
// making one kind of thing. All arrays are stb_ds's.
#pragma once

#include "analyzer/engine/summary/ledger.h"
#include "analyzer/engine/summary/series.h"
#include "schema/event.h"

// What a site makes: an object type, or blocks.
#define MAKES_BLOCKS OBJECT_LIMIT

// A use is a kernel's name, as a row of `strings`, or one of these. 0 is none.
#define USE_COPY UINT32_MAX
#define USE_MEMSET (UINT32_MAX - 1)

#define USES_KEPT 6

// Adds a use to the first few, if it is not among them.
static inline void uses_note(uint32_t uses[USES_KEPT], uint32_t use) {
    size_t at = 0;
    while (use && at < USES_KEPT && uses[at] && uses[at] != use)
        at++;
    if (use && at < USES_KEPT)
        uses[at] = use;
}

struct site_key {
    uint32_t stack;
    // Where to say it was made. For a thread with none of the user's frames, that is borrowed from
    // the Python code that was running on another.
    uint32_t shown_stack;
    uint8_t device;
    uint8_t makes;
    uint8_t origin;
    uint8_t padding; // keys are hashed whole
};

// A site's blocks or objects that outlived their step. A pointer held in device memory is
// invisible, and stale bytes in an argument can pass for one, so their uses are never grounds for a
// verdict.
struct survivors {
    uint64_t count;
    uint64_t used_later;      // in a step after their own
    uint64_t with_other_uses; // than their first and last
    struct use_tally {
        uint32_t use;
        uint64_t first; // how many it was the first to use
        uint64_t last;
    } * uses;
    struct compile_tally {
        uint32_t group;  // of compiles
        uint64_t during; // how many were made during one of them
        uint64_t after;  // or on the same line, in that step or the next
    } * compiles;
};

// `path` and `scope` are rows of `strings`.
struct holder_key {
    uint32_t path;
    uint32_t scope;
    uint32_t hold;
};

struct holding {
    uint64_t bytes;
    uint64_t blocks;
    uint64_t old_bytes;  // of the blocks that were there at the scan before, too
    uint64_t seen_bytes; // that its tensors can see of them, which a view makes less
    uint64_t scan;       // from 1
    uint64_t tick;
};

// A Python path that held some of a site's blocks. The scan at exit may come after a leak has been
// let go, so each is remembered from the scan in which it held most.
struct holder {
    struct holder_key key;
    struct holding most;
};

struct site {
    struct site_key key;
    enum ledger_line line; // that its blocks are in
    uint32_t pool;         // of its last block: 1 + its place among the summary's, or 0
    struct series held;    // bytes, or a count of objects
    uint64_t made;
    uint64_t peak_before_tail; // the most that it held before what follows the main loop
    uint32_t passes;    // through the several layers that it is in; 0 if it is in one, or none
    bool only_loads;    // it made a model's weights, all before any layer was called
    bool was_abandoned; // some were garbage at a scan
    uint32_t *inputs;   // the sites whose blocks its own were computed from
    struct survivors survivors;
    struct holder *holders;
    uint64_t largest_bytes;   // of any one block
    uint64_t most_at_scan;    // the most that it had at any scan that was finished
    uint32_t uses[USES_KEPT]; // some of any block's; only with a timeline's details
};

// Where saved tensors could not be read, a graph's size stands in for them.
struct autograd_graph {
    struct holder_key key;
    uint64_t first_nodes;
    uint64_t most_nodes;
};

// The paths to a model's weights differ, but begin with one variable.
static inline size_t variable_size(const char *path) {
    return strcspn(path, ".[ ");
}

static inline bool is_same_variable(const char *first, const char *second) {
    return variable_size(first) == variable_size(second) &&
           strncmp(first, second, variable_size(first)) == 0;
}

// Of a path up to its first list or dict, as in "trained[…]"; 0 if it has none.
static inline size_t container_size(const char *path) {
    const char *item = strstr(path, "[…]");
    return item ? (size_t)(item - path) + strlen("[…]") : 0;
}
