// What the HTML page's script is given. It is no interface: the two change together.
#pragma once

#include "analyzer/output/json/json_values.h"
#include "analyzer/report/timeline/timeline.h"

// `timeline` may be NULL.
yajl_val page_data(const struct report *report, const struct timeline *timeline);
