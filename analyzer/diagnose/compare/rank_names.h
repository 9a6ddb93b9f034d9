// What ranks are called: by their numbers where they have any, or else by their files.
#pragma once

#include "analyzer/report/report.h"

// For reports in order of rank. An stb_ds array, with no differences yet.
struct rank *ranks_of(const struct report *reports, struct texts *texts);

// "rank 2", "ranks 0-3 and 7" or "all 8 ranks", for some indices into `ranks`, in order.
const char *ranks_text(const struct rank *ranks, const size_t *indices, struct texts *texts);
