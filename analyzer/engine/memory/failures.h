// Tells an allocation that failed for good from one that the job got over.
#pragma once

#include "analyzer/engine/summary/summary.h"

// For each event while a failure is pending. `has_gone_on` says that two steps have begun since.
void failures_follow(struct failures *failures, const struct event *event, uint64_t work,
                     bool has_gone_on);
