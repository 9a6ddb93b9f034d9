// From inventories to ledgers.
#pragma once

#include "analyzer/replay/replay.h"
#include "analyzer/report.h"

bool is_librarys_direct_block(const struct replay *replay, enum account account, enum origin origin,
                              uint32_t maker);

// A ledger's lines. The inventory's entries are not read: `library_bytes` is the sum of those that
// are a library's direct blocks.
void accounting_lines(const struct replay *replay, uint32_t device,
                      const struct inventory *inventory, uint64_t library_bytes,
                      double lines[LINE_LIMIT]);

// For each device that was used. `failure` is the one that the job did not get over, or NULL.
void accounting_add_ledgers(const struct replay *stock, const struct failure *failure,
                            struct report *report);
