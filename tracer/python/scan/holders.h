// Gives each block the path that keeps it alive: directly, as a gradient, or in an autograd graph.
// The first path to reach a block or a node keeps it.
#pragma once

#include "tracer/python/scan/found_blocks.h"

struct holder_search {
    struct paths *paths;
    struct found_blocks *blocks;
    uint64_t deadline_ns;
    bool is_cut_short;
    size_t held_count;

    // The rest is its own.
    size_t found_before;
    ARRAY_OF(struct held_node) nodes;
    size_t visited_nodes;
    struct scratch_map seen_nodes;
    ARRAY_OF(uint32_t) node_counts; // by path
    uint32_t graph_path;            // of the node that is being read
};

void holder_search_deinit(struct holder_search *holders);

// For what the walk has found since the last call.
void holder_search_run(struct holder_search *holders);

void holder_search_record_graphs(const struct holder_search *holders);
