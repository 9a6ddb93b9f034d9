// Why a request could not be had.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// The facts. The report has its ledgers already.
void post_mortem_add(const struct summary *run, const struct failure *failure,
                     struct report *report);

// By a limit in the job, as from torch.cuda.set_per_process_memory_fraction.
bool failure_is_capped(const struct summary *run, const struct oom *oom);

// From these shares of the card on, each is out of the ordinary.
#define FRAGMENTED_SHARE 0.05
#define CROWDED_SHARE 0.1
// A context and its libraries are taken to need at most this.
#define LARGEST_CONTEXT_BYTES (1.0 * GIB)
// From this share of the card on, what is outside the pool is out of the ordinary.
#define OVERHEAD_SHARE 0.25

// The card's size, or the part of it that is known. 0 if the failure's figures cannot say what
// would have been enough.
double capacity_at_failure(const struct summary *run, const struct oom *oom);

// Cached by another framework's pool than the one that asked.
double idle_foreign_bytes(const struct summary *run, const struct oom *oom);
