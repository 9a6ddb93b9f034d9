// What filled the card: the tensors that were alive at the failure, or else at the peak.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// After the report has its need and its failure.
void tensors_add(const struct summary *run, struct report *report);
