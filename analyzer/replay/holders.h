// Which Python paths were found to hold each maker's blocks. A look at exit may come after the leak
// has been let go, so each path is remembered from the look in which it held most.
#pragma once

#include "analyzer/replay/makers.h"

// `path` and `scope` are rows of `strings`.
struct holder_key {
    uint32_t path;
    uint32_t scope;
    uint32_t hold;
    uint32_t maker;
};

struct holding {
    uint64_t bytes;
    uint64_t blocks;
    uint64_t look; // from 1
    uint64_t step;
};

struct holder {
    struct holder_key key;
    struct holding latest;
    struct holding most;
    uint32_t earlier; // the same maker's holder before this one, plus 1
};

// For releases of PyTorch that do not show what a graph has saved. Its key has no maker.
struct autograd_graph {
    struct holder_key key;
    uint64_t first_nodes;
    uint64_t most_nodes;
};

struct holders {
    struct holder *all; // stb_ds maps
    struct autograd_graph *graphs;
    uint64_t *most_sought; // by maker: the most that it had at any look that was finished
    uint32_t *latest;      // by maker: its latest holder, plus 1
    uint64_t looks;
    uint64_t step;
};

void holders_deinit(struct holders *holders);

void holders_begin_look(struct holders *holders, const struct makers *makers, uint64_t step,
                        bool is_cut_short);
void holders_add_block(struct holders *holders, const struct event *event, uint32_t maker,
                       uint64_t bytes);
void holders_add_graph(struct holders *holders, const struct event *event);
