// An allocation that failed: the moment for which the trace was made.
#pragma once

#include "schema/event.h"

// Records it and, unless a pool is about to try again, waits briefly for it to reach the file.
void record_failure(struct event *event);
