// Fills a timeline's columns and lanes as a replay goes by.
#pragma once

#include "analyzer/timeline/line_table.h"

struct columns;

struct columns *columns_create(struct timeline *timeline, struct line_table *lines,
                               struct view view);
// Fills the rest, and destroys it.
void columns_finish(struct columns *columns, const struct replay *replay);

struct observer columns_observer(struct columns *columns);
