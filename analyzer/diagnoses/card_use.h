// The whole report for a recording that has only samples of each card's use.
#pragma once

#include "analyzer/replay/replay.h"
#include "analyzer/report.h"

// In place of `diagnose` and `conclude`.
void card_use_explain(const struct replay *run, struct report *report);
