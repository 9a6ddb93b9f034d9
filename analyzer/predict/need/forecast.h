// What a job needs of one device, and what each change that applies to it would make of that.
#pragma once

#include "analyzer/predict/need/edits.h"
#include "analyzer/predict/need/open_graph.h"

#define MAX_EDITS_TOGETHER 4

struct outcome_of_edits {
    struct edit edits[MAX_EDITS_TOGETHER];
    size_t count;
    uint64_t peak_allocated;
    bool fits;
};

struct forecast {
    struct step_model model;           // with no blocks if the run cannot be modelled
    struct open_graph open_graph;      // if there is one, the rest of the step is not known
    uint64_t least;                    // that is sure to be allocated at once
    uint64_t likely;                   // with the rest of the step that died
    uint64_t parts[ROLE_LIMIT];        // of that
    uint64_t room;                     // for the job's blocks
    bool fits;                         // as it is
    uint64_t least_room;               // in which it does; 0 if that was not asked
    struct outcome_of_edits *outcomes; // an stb_ds array, best first
};

// `growth` has an enum site_growth for each site. `room` is 0 if it is not known.
struct forecast forecast_make(const struct summary *run, uint32_t device, uint64_t room,
                              const uint8_t *growth);
void forecast_deinit(struct forecast *forecast);

// NULL unless that edit, alone, is among the outcomes.
const struct outcome_of_edits *forecast_outcome(const struct forecast *forecast,
                                                enum edit_kind kind);

// Whether a loss in chunks would save over a third of the peak.
bool forecast_is_mostly_logits(const struct forecast *forecast);
// Whether more of the step is guessed than the changes leave free.
bool forecast_is_rough(const struct forecast *forecast);
