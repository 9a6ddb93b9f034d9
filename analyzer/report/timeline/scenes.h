// What was alive at some moments of a run, by stack and by segment. All of them together stay
// within a fixed size: what is too small to see is added to its neighbours.
#pragma once

#include "analyzer/report/timeline/line_table.h"

// `lines` is finished.
void scenes_add(struct timeline *timeline, const struct summary *run, struct line_table *lines,
                const struct report *report);
void scenes_destroy(struct scene *scenes);
