// What the first pass learns of pools. One that is annotated says so only after it has taken a
// block from the driver, which until then would count as the program's own.
#pragma once

#include "schema/trace_reader.h"

// A pool names a new segment before many other blocks are allocated.
#define RECENT_BLOCKS 16

struct pool_survey {
    bool *makes_segments; // by stack
    bool has_samples;
    struct recent_block {
        uint64_t address;
        uint64_t bytes;
        uint32_t stack;
    } recent[RECENT_BLOCKS];
    size_t next;
};

void pool_survey_init(struct pool_survey *survey, const struct trace *trace);
void pool_survey_deinit(struct pool_survey *survey);

void pool_survey_add(struct pool_survey *survey, const struct event *event);
