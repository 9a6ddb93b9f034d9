// Fills a timeline's columns and lanes from a summary's time bins.
#pragma once

#include "analyzer/report/timeline/line_table.h"

void columns_fill(struct timeline *timeline, struct line_table *lines, struct view view);
