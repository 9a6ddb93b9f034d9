// A system call that the filter stops, and where its arguments are.
#pragma once

#include "analyzer/sandbox/base/tracee.h"

// Arguments are counted from 1 here, so that 0 means that a call has none such.
struct path_argument {
    int folder; // the descriptor that a relative path starts from
    int path;   // with none, the call is about `folder` itself
};

struct call {
    const char *name;
    int64_t (*handle)(struct tracee *tracee, const struct call *call);
    struct path_argument first;
    struct path_argument second;
    int flags;
    bool stops_at_link; // unless its flags say otherwise
    // It is stopped only if that argument, masked, has that value. With no mask: is not 0.
    struct {
        int argument;
        uint64_t mask;
        uint64_t value;
    } only_if;
};

static inline uint64_t argument_or(const struct tracee *tracee, int argument, uint64_t otherwise) {
    return argument ? tracee->arguments[argument - 1] : otherwise;
}
