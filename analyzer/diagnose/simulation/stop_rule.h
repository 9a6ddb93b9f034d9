// When a simulated job has shown its peak, and can be stopped.
#pragma once

#include "analyzer/report/simulation.h"

// All the job's processes together, at one moment.
struct progress {
    double seconds; // since it was started
    int64_t peak;   // allocated and reserved, added up
    int64_t steps;
    bool is_leaking;
    bool awaits_update;
};

// It starts as zeros.
struct stop_rule {
    struct progress at_peak;
    struct progress before_leak;
};

// ENDING_NONE to go on.
enum ending stop_rule_apply(struct stop_rule *rule, struct progress now);
