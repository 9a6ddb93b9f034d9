// From inventories to ledgers.
#pragma once

#include "analyzer/replay/replay.h"
#include "analyzer/report.h"

// For each device that was used. `failure` is the one that the job did not get over, or NULL.
void accounting_add_ledgers(const struct replay *stock, const struct failure *failure,
                            struct report *report);
