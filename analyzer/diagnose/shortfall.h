// The arithmetic of PyTorch's out-of-memory message: what was lacking, and what would have covered
// it.
#pragma once

#include "analyzer/report/report.h"

// `limit` is the one that the job set for its pool, or NAN. The finding is left as it is where
// nothing would have covered the request.
void shortfall_explain(double limit, struct finding *finding, struct report *report);

// With less than this share of its size to spare, a card or a pool is full.
#define SPARE_SHARE 0.01
