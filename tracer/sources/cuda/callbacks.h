// Our subscription to CUPTI, and the dispatch of its callbacks.
#pragma once

#include <stdbool.h>

// If CUPTI cannot be had, says why and leaves the other sources to carry on.
void callbacks_start(void);

// For the monitor thread: notices that another tool has called cuptiFinalize, and records the gap.
void callbacks_check(bool may_attach_again);

// Before a profiler in the job subscribes, which would raise an error there if it could not.
void callbacks_give_way(const char *tool, bool can_share);
