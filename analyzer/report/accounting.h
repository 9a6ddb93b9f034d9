// From snapshots to ledgers.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

// For each device that was used. `failure` is the one that the job did not get over, or NULL.
void accounting_add_ledgers(const struct summary *run, const struct failure *failure,
                            struct report *report);

enum ledger_part part_of_role(enum role role);
