// What one framework's error means, where its figures alone would mislead or say too little.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// Rewords a finished report that was made from a message.
void message_explain(const struct summary *run, struct report *report);
