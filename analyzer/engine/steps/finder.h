// Keeps every candidate for the steps as the events go by, and picks among them at any moment:
// named NVTX ranges, or optimizer steps, or else whatever repeats.
#pragma once

#include "analyzer/engine/steps/lines.h"
#include "analyzer/engine/steps/passes.h"
#include "analyzer/engine/steps/repeats.h"

// Threads may share a slot, which at worst makes one seem newly arrived.
#define THREAD_SLOTS 1024

struct step_finder {
    const struct summary *run;
    struct thread_place {
        uint32_t stack;
        uint32_t events; // there, in a row
        uint32_t range_depth;
        uint32_t clearings; // the rest counts only if this is the finder's
    } threads[THREAD_SLOTS];
    uint32_t clearings;

    struct step_range *ranges; // an stb_ds map
    struct candidate *optimizer;
    struct optimizer_call *optimizer_calls; // an stb_ds map
    uint64_t optimizer_step_work;           // in the last whole step
    struct lines lines;
    struct repeats repeats;
    struct passes passes;
    struct candidate *pieces_of_work;
    uint64_t work;
    uint64_t loading_work; // not part of `work`
    uint64_t script_work;  // from Python, outside any layer or optimizer

    // A source that is this good has come to stay, so worse ones are no longer followed.
    enum step_source certain;
    bool has_ample_line; // as of the last choice; repeats are not followed meanwhile
};

// Forgets all, in time that follows what it had seen.
void step_finder_clear(struct step_finder *finder);
void step_finder_deinit(struct step_finder *finder);

void step_finder_add(struct step_finder *finder, const struct event *event, struct position *now);
// For a launch or a tensor: adds it, and gives true, only if it is a step of no candidate's.
bool step_finder_add_if_quiet(struct step_finder *finder, const struct event *event);

struct step_choice step_finder_choose(const struct step_finder *finder);
