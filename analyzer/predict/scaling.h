// One run's blocks, each with the curve by which it grows, learnt from runs at other sizes.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/predict/demand.h"
#include "analyzer/predict/scaling_curve.h"

struct sized_run {
    double size;
    const struct summary *summary; // with its history
};

struct scaling {
    struct schedule schedule;
    struct pool_settings settings;
    struct scaling_curve *curves; // an stb_ds array, of which many blocks share one
    uint32_t *curve_of_block;
    bool *is_matched; // by curve: whether any other run has such a block
};

// `runs` is an stb_ds array in order of size; the blocks are those of `runs[pattern]`.
struct scaling scaling_of(const struct sized_run *runs, size_t pattern);
// Of three runs or more, the one that does other things than all the rest do; or -1.
ptrdiff_t scaling_odd_run(const struct sized_run *runs);
void scaling_deinit(struct scaling *scaling);

uint64_t scaling_bytes(const struct scaling *scaling, uint32_t block, double size,
                       enum guess guess);
struct demand scaling_play(const struct scaling *scaling, double size, enum guess guess,
                           uint64_t room);
