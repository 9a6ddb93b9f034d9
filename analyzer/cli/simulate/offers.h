// The changes that the job's Python has offered to make: see simulator/python/_simgpu/changes/.
#pragma once

#include "analyzer/base/json.h"
#include "analyzer/input/simulator_notes.h"
#include "analyzer/report/report.h"

#define TROUBLE_LIMIT 3

// The degrees of one change follow each other, mildest first.
struct offer {
    const char *key;    // by which to ask for it
    const char *change; // its word in a report
    int trouble;        // 0 keeps the job's results, 1 alters them, 2 needs more cards
    double share;       // of the bytes that it acts on, the most that it can save
    bool is_for_training;
    bool is_for_evaluation;
    uint64_t ranks;      // 0 for the job's own
    const char *missing; // a package; or NULL
    const char *cost;    // or NULL
    int64_t acts_on;     // these two are only in a server's
    const char *words;
};

// An stb_ds array, least troublesome first.
struct offer *offers_read(const struct simulator_notes *notes, struct texts *texts);
// A server's changes do not follow from its tensors, so its offers describe them. An stb_ds array.
struct change_advice *offers_as_changes(const struct simulator_notes *notes, struct texts *texts);

bool is_same_change(const struct offer *a, const struct offer *b);
// Of one of a report's changes.
bool offer_is_for(const struct offer *offer, const char *change, const char *phase);
// By the changes in a run's JSON; 0 if it does not apply there.
int64_t offer_acts_on(const struct offer *offer, yajl_val answer);
