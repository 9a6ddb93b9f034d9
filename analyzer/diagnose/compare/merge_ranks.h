// One report for a job of many ranks: each finding once, with the ranks that have it, and the ranks
// that differ from the rest. Its time follows the number of ranks.
#pragma once

#include "analyzer/report/report.h"

// `reports` is an stb_ds array, which this puts in order of rank. The merged report takes parts of
// them and refers to others, so they must outlast it. Its ledgers, failure and growth are those of
// the rank that is worst off.
void merge_reports(struct report *reports, struct report *merged);
