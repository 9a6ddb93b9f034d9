// A run's compiles, a row for each graph.
#pragma once

#include "analyzer/report/timeline/timeline.h"

// An stb_ds array of those compiled most often.
struct compiled_graph *graph_table_of(const struct summary *run, struct texts *texts);
