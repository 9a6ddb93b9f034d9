// What the job needs of its fullest device.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// The one that failed, if one did. NULL if there is none.
const struct device_summary *fullest_device(const struct report *facts);

// `least_room` is the least in which its pool would do; 0 if that is not known.
struct need need_of(const struct summary *run, const struct report *facts, uint64_t least_room,
                    struct texts *texts);
