// Tells an allocation that failed for good from one that the job got over.
#pragma once

#include "analyzer/replay/books.h"

struct failure {
    uint64_t bytes;
    uint32_t stack;
    uint32_t device;
    bool is_segment;
    enum origin origin;
    uint64_t step;
    uint64_t work;
    uint64_t index; // of its event, from 1
    struct device_books books;
};

struct failures {
    bool is_pending; // at the end of the run: fatal
    struct failure last;
    uint64_t survived; // not counting a pool's own retries
    uint64_t retries;  // times that a pool emptied its cache, and went on
};

// `now` says where the run is, and describes the event if that is a failure. True if it is one.
bool failures_apply(struct failures *failures, const struct event *event, const struct failure *now,
                    bool has_steps);
