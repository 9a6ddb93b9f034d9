// Why a request could not be had.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// The facts. The report has its ledgers already.
void post_mortem_add(const struct summary *run, const struct failure *failure,
                     struct report *report);

// By a limit in the job, as from torch.cuda.set_per_process_memory_fraction.
bool failure_is_capped(const struct summary *run, const struct oom *oom);

enum culprit {
    CULPRIT_NONE, // nothing failed
    CULPRIT_GROWTH,
    CULPRIT_OTHER_PROCESS,
    CULPRIT_OVERHEAD,
    CULPRIT_IDLE_POOL, // that of another framework than the one that asked
    CULPRIT_FRAGMENTATION,
    CULPRIT_PEAK
};

struct blame {
    enum culprit culprit;
    double bytes;
};

// The largest thing that is out of the ordinary, and without which the request would have fitted.
// The report has its findings about growth already.
struct blame post_mortem_blame(const struct summary *run, const struct report *report);

// By the findings so far.
double grown_bytes(const struct report *report, uint32_t device);

// A context and its libraries are taken to need at most this.
#define LARGEST_CONTEXT_BYTES (1.0 * GIB)
// From this share of the card on, what is outside the pool is out of the ordinary.
#define OVERHEAD_SHARE 0.25
