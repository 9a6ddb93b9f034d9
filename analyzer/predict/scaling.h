// One run's blocks, each with the law by which it grows, learnt from runs at other sizes.
#pragma once

#include "analyzer/predict/demand.h"
#include "analyzer/predict/law.h"
#include "analyzer/replay/replay.h"

struct sized_run {
    double size;
    const struct replay *stock; // with its history
};

struct scaling {
    struct schedule schedule;
    struct pool_settings settings;
    struct law *laws; // an stb_ds array, of which many blocks share one
    uint32_t *law_of_entry;
    bool *is_matched; // by law: whether any other run has such a block
};

// `runs` is an stb_ds array in order of size; the blocks are those of `runs[pattern]`.
struct scaling scaling_of(const struct sized_run *runs, size_t pattern);
void scaling_deinit(struct scaling *scaling);

uint64_t scaling_bytes(const struct scaling *scaling, uint32_t entry, double size,
                       enum guess guess);
struct demand scaling_play(const struct scaling *scaling, double size, enum guess guess,
                           uint64_t room);
