// How the job's model was called, its weights and optimizer, and its trainer's settings.
#pragma once

#include "analyzer/diagnose/evidence/live_tensors.h"
#include "analyzer/report/report.h"

struct job_facts job_facts_of(const struct live_tensors *live, struct texts *texts);

// One of Trainer's or Lightning's, as a number; 0 if it was not recorded.
uint64_t setting_of(const struct summary *run, const char *name);

// Whether Trainer made its loader with a larger batch size than its arguments have.
bool is_batch_size_overridden(const struct summary *run);

// A layer that has gradient checkpointing switched on, though none ever ran; or NULL.
const struct layer *idle_checkpointing(const struct live_tensors *live);
