// The stretches of a trace that were folded to keep it within its budget. The tracer does not know
// what a step is, so the steps in each are worked out here: from a site that the rest of the trace
// shows to come equally often in every step.
#pragma once

#include "analyzer/engine/steps/candidate.h"

struct fold {
    uint64_t first_work;
    uint64_t work;
    uint64_t first_tick;
    uint64_t last_tick;
    uint64_t first_ns;
    uint64_t last_ns;
    const struct candidate *leader; // when it began, and that one's count
    uint64_t steps_before;
    struct count_in_fold *counts; // an stb_ds map
};

struct folds {
    const struct summary *run;
    struct fold *all; // an stb_ds array
    bool is_inside;
    uint64_t work;
    // Of the leader's whole steps.
    struct site_rhythm *rhythms; // an stb_ds map
    ptrdiff_t *seen_in_step;
    uint64_t whole_steps;
    uint64_t work_in_whole_steps;
    uint64_t starts_since_fold;
    uint64_t *calls; // an stb_ds array: for each stack, a hash of its calls from the user's line on
};

void folds_deinit(struct folds *folds);

// For an event of a fold, with its first and its last.
void folds_add_folded(struct folds *folds, const struct event *event, const struct position *now,
                      const struct candidate *leader);
// For the rest of a trace that has folds.
void folds_add_whole(struct folds *folds, const struct event *event);
void folds_start_step(struct folds *folds);
void folds_forget_steps(struct folds *folds);

// An stb_ds array: the candidate's starts, with those in the folds from `first_tick` on among them.
// `is_leader` says that it made the steps that were given here.
struct step_start *folds_fill_in(const struct folds *folds, const struct candidate *candidate,
                                 bool is_leader, enum step_source source, uint64_t first_tick);
