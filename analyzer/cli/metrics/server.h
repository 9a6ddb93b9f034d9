#pragma once

#include <stdint.h>

#include "analyzer/cli/metrics/monitor.h"

// Serves /metrics until the program is stopped, with a round every so often. `address` is a port,
// which is on localhost, or HOST:PORT.
bool metrics_serve(struct monitor *monitor, const char *address, uint64_t interval_ns,
                   struct error *error);
