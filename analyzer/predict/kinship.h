// Which block of one run is which of another, when the program is the same and its size is not.
#pragma once

#include "analyzer/predict/demand.h"
#include "analyzer/replay/replay.h"

// The blocks that one operation of one layer makes for one purpose, step after step.
struct kin {
    uint64_t key;
    uint32_t *entries; // an stb_ds array, by birth
};

// An stb_ds map, whose keys mean the same in every run of a program.
struct kin *kinship_of(const struct replay *stock, const struct schedule *schedule);
void kinship_destroy(struct kin *kinship);
