// CUDA graphs: what each captured, so that launching it does that work. A stream-ordered allocation
// or free in a capture takes effect only at each launch.
#pragma once

#include "analyzer/engine/compiles/tracker.h"

struct graph_use {
    uint64_t key;   // an address
    uint32_t value; // the last kernel that took it
};

struct graph {
    uint64_t key;           // the handle
    struct graph_use *uses; // an stb_ds map
    struct event *memory;   // an stb_ds array of allocations and frees
    struct capture capture;
    // Of an executable graph.
    uint32_t group; // 1 + its id
    uint64_t launches;
};

struct graphs {
    struct open_capture *captures;
    struct graph *templates; // stb_ds maps
    struct graph *executables;
};

void graphs_deinit(struct graphs *graphs);

void graphs_begin_capture(struct graphs *graphs, const struct event *event);
// Returns the thread that began it.
uint64_t graphs_capturing_thread(const struct graphs *graphs, const struct event *event);
void graphs_end_capture(struct graphs *graphs, const struct event *event, uint32_t span);

// Notes the event if it goes into a capture. True if it then has no effect until a launch.
bool graphs_capture(struct graphs *graphs, const struct event *event);
void graphs_add_memory_node(struct graphs *graphs, const struct event *event);
void graphs_copy(struct graphs *graphs, const struct event *event);

// Makes the executable graph, or updates it, from its template.
struct graph *graphs_instantiate(struct graphs *graphs, const struct event *event);
// Returns the group of the executable graph that is gone, if one is.
uint32_t graphs_destroy(struct graphs *graphs, const struct event *event);

// NULL if its making was not recorded.
struct graph *graphs_find_executable(struct graphs *graphs, uint64_t handle);
