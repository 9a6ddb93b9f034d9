// Finds a run's loops in one pass. The candidate that would be chosen now is the leader. Once the
// job has gone a step's work past the leader's last step, a second finder watches what may be a
// tail.
#pragma once

#include "analyzer/engine/steps/finder.h"
#include "analyzer/engine/steps/folds.h"

struct loops {
    struct step_finder main;
    struct step_finder tail;
    struct folds folds;
    bool is_folded; // the trace, somewhere

    struct step_choice leader;
    uint64_t leaders; // counts each change
    uint64_t leader_steps;
    uint64_t leader_work; // where its last step began
    uint64_t next_choice_work;
    struct step_start *progress; // an stb_ds array, for the summary
    uint64_t next_progress_work;
    uint64_t quiet_until_work; // before this, only a candidate's step changes anything
    // Where the leader's last two steps began; with none, the last two pieces of work.
    uint64_t step_tick;
    uint64_t earlier_step_tick;

    uint64_t end_tick; // after the first work of the leader's last step; 0 until then
    uint64_t end_ns;
    uint64_t tail_work;
    uint64_t tail_tick; // 0 until the tail has begun
};

void loops_init(struct loops *loops, const struct summary *run);
void loops_deinit(struct loops *loops);

// Before the event is played.
void loops_add(struct loops *loops, const struct event *event, struct position *now);

// The same but quicker, for a launch or a tensor in a trace with no folds.
void loops_add_plain(struct loops *loops, const struct event *event, struct position *now);

// Whether a block from this tick has outlived its step, by the leader.
static inline bool loops_has_outlived(const struct loops *loops, uint64_t tick) {
    return tick < loops->earlier_step_tick;
}

// The starts that those two ticks are from.
const struct step_start *loops_leading_starts(const struct loops *loops);
// The leader's steps so far, with those in folds.
uint64_t loops_leader_steps(const struct loops *loops);

// Sets the summary's loops; it has its work and its duration. Returns the main loop's candidate.
const struct candidate *loops_summarize(const struct loops *loops, uint64_t end_tick,
                                        struct summary *summary);
