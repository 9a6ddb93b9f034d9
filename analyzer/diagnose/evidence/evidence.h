// All that the diagnoses go by. It is gathered once, and nothing changes it afterwards.
#pragma once

#include "analyzer/diagnose/evidence/pass_facts.h"
#include "analyzer/diagnose/growth/growth.h"
#include "analyzer/diagnose/growth/hidden_growth.h"
#include "analyzer/predict/need/open_graph.h"
#include "analyzer/predict/need/replay.h"

struct evidence {
    const struct summary *run;
    const struct report *facts; // its ledgers, failure, need, tensors and job; no findings
    struct growth growth;
    struct hidden_growth *hidden;
    struct live_tensors live;
    struct pass_facts pass;
    // The rest is only for a job that failed, or came close.
    struct step_model model;
    struct open_graph open_graph;
    uint8_t *growth_by_site; // an enum site_growth for each
    struct replay replays[REPLAY_LIMIT];
};

// Adds the need, the tensors and the job's facts to a report that has the run's facts.
struct evidence evidence_gather(const struct summary *run, struct report *facts);
void evidence_deinit(struct evidence *evidence);

// Whether the job lived, but with its blocks close to all the room that there is.
bool is_nearly_full(const struct report *facts, const struct device_summary *device);
double room_for_job(const struct device_summary *device);

// Whether a leak could not have shown itself.
bool is_too_short(const struct evidence *evidence);
