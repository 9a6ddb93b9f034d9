// Turns a profile's records, once in order, into events. A profile has no stacks: an allocation's
// is the calls that were open on its thread.
#pragma once

#include "analyzer/input/common/builder.h"
#include "analyzer/input/common/sorter.h"

// Kinds of record beyond enum event_kind's.
enum {
    RECORD_PYTHON_CALL = EVENT_KIND_LIMIT, // its row is a frame
    RECORD_LAYER_CALL,                     // a string, which names the instance
    RECORD_OPERATOR,                       // a frame; its address is the stack that called it, or 0
    RECORD_BACKWARD
};

// A memory record's `reserved_bytes` is the pool's total after it, if the profile has totals.
struct profile {
    struct builder *builder;
    struct sorter *sorter;
    // What was allocated just before each device's first memory record.
    struct first_total {
        bool is_known;
        uint64_t time_ns;
        uint64_t allocated;
        uint64_t reserved;
    } first_totals[TRACE_MAX_DEVICES];
};

bool profile_play(const struct profile *profile, struct error *error);
