// Whether samples of a total, such as nvidia-smi gives, show growth.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

#define FULL_SHARE 0.97

struct judgement {
    enum verdict verdict;
    const char *text; // goes on from its subject
    double bytes_per_second;
    double seconds_until_full;
};

struct use_sample use_highest(const struct use_sample *samples, size_t count);

// `samples` is an stb_ds array, and not empty. `capacity` may be UNKNOWN.
struct judgement use_judge(const struct use_sample *samples, int64_t capacity, bool has_clock,
                           struct texts *texts);
