// Prometheus's text format. docs/cluster.md lists the metrics.
#pragma once

#include <stdio.h>

#include "analyzer/report/report.h"

struct monitored_job {
    const char *path;
    const struct report
        *report; // NULL if the trace cannot be read, or has not been read to its end
    bool is_running;
};

// `jobs` is an stb_ds array.
void render_metrics(const struct monitored_job *jobs, FILE *out);
