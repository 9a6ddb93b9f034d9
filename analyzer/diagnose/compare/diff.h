// What differs between a run and its control. Each pair of figures is the run's, then the
// control's.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

#define SIDES 2

struct site_difference {
    struct place place; // in the first that has it
    double at_peak[SIDES];
    double at_end[SIDES];
    double bytes_per_step[SIDES];
};

// Of a kernel's launches, or a graph's compiles.
struct count_difference {
    const char *name;
    const char *engine; // NULL for a kernel
    struct place place; // of a compile
    double count[SIDES];
    double per_step[SIDES];
};

// Of the groups of tensors with one type, shape and role.
struct tensor_difference {
    struct tensor_group group; // the largest, in the first that has one
    double bytes[SIDES];
    double count[SIDES];
};

// Arrays are stb_ds's, with the largest difference first and nothing that is the same in both.
struct diff {
    const char *headline;
    struct report reports[SIDES];
    double lines[SIDES][LINE_LIMIT]; // the ledgers at the end, summed over devices
    struct site_difference *sites;
    struct tensor_difference *tensors;
    struct count_difference *kernels;
    struct count_difference *compiles;
    const char **notices;
    struct texts texts;
};

void diff_answer(const struct summary *const runs[SIDES], struct diff *diff);
void diff_deinit(struct diff *diff);
