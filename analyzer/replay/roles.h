// What each of PyTorch's blocks is for. The helper's word is final; any other block is judged as it
// dies, by where it was made and what it outlasted.
#pragma once

#include "analyzer/replay/sites.h"

#define REMEMBERED_BACKWARD_THREADS 64

enum birthplace {
    BORN_ELSEWHERE, // not a tensor
    BORN_BEFORE,    // the recording began, and nothing says where
    BORN_IN_LOADING,
    BORN_IN_LAYER,
    BORN_IN_SCRIPT,
    BORN_IN_BACKWARD,
    BORN_IN_OPTIMIZER
};

struct upbringing {
    uint32_t stay;
    uint32_t backward_pass;
    uint32_t states_named;
    uint8_t birthplace;
    uint8_t role; // as the helper gave it
};

enum lifetime {
    LIFETIME_UNKNOWN, // the run has no steps
    LIFETIME_ONE_STEP,
    LIFETIME_STEPS
};

struct roles {
    uint64_t backward_threads[REMEMBERED_BACKWARD_THREADS]; // by their id, modulo the size
    bool is_in_backward;
    bool is_in_optimizer;
    uint32_t backward_passes;
    uint32_t states_named; // counts the helper's mentions of an optimizer's state
    uint32_t stack;
    uint32_t stay; // counts the job's moves from one stack to another
};

// For every event, before the books have it.
void roles_follow(struct roles *roles, const struct event *event, const struct site *site);
// The blocks that die after this outlasted everything.
void roles_end(struct roles *roles);

struct upbringing roles_birth(const struct roles *roles, const struct event *event,
                              const struct site *site);
enum role roles_judge(const struct roles *roles, struct upbringing upbringing,
                      enum lifetime lifetime);
