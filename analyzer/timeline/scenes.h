// What was alive at some moments of a run, by stack and by segment. All of them together stay
// within a fixed size: what is too small to see is added to its neighbours.
#pragma once

#include "analyzer/timeline/line_table.h"

// Moments to wish for, besides the peak, the failure and the end. An stb_ds array.
struct wished_moment *scenes_choose(const struct replay *stock, struct view view);

// `replay` was given those wishes, and `lines` is finished.
void scenes_add(struct timeline *timeline, const struct replay *replay, struct line_table *lines,
                const struct report *report);
void scenes_destroy(struct scene *scenes);
