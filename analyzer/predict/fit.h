// From runs at a few sizes: the peak at another, and the largest size that fits a card.
#pragma once

#include "analyzer/predict/baseline.h"
#include "analyzer/predict/scaling_curve.h"
#include "analyzer/report/report.h"

struct fit_question {
    double *sizes; // stb_ds arrays of one length
    struct explained_run *runs;
    double size;    // NAN for the largest that fits, or with no limit, twice the largest run's
    uint64_t limit; // a card's whole memory, or 0
};

struct fit_run {
    const char *path;
    double size;
    double peak_allocated;
    double modelled; // what the curves give for its size
};

// Arrays are stb_ds's, and all text belongs to `texts`. What is unknown is NAN.
struct fit {
    double size;
    double peak_allocated;
    double peak_low;
    double peak_high;
    double peak_reserved;
    double overhead;
    double bytes_by_power[MAX_POWER + 1]; // at the peak
    struct share *shares;                 // of the peak

    uint64_t limit;
    bool fits;
    double largest_size; // 0 if none fits, and INFINITY if all do
    double largest_low;
    double largest_high;

    bool is_by_blocks; // or else only by the runs' peaks
    // If so: the run whose blocks they are, and each block at that size.
    const struct explained_run *pattern;
    struct block *history;

    struct fit_run *runs;
    const char **warnings;
    bool is_simulated;
    struct texts texts;
};

// The caller deinitializes the fit whether or not this succeeds.
bool fit_answer(struct fit_question question, struct fit *fit, struct error *error);
void fit_deinit(struct fit *fit);
