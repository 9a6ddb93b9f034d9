// Which block of one run is which of another, when the program is the same and its size is not.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/predict/demand.h"

// The blocks that one operation of one layer makes for one purpose, step after step.
struct match {
    uint64_t key;
    uint32_t *blocks; // an stb_ds array, by birth
};

// An stb_ds map, whose keys mean the same in every run of a program.
struct match *matches_of(const struct summary *run, const struct schedule *schedule);
void matches_destroy(struct match *matches);
