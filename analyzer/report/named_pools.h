// The parts of a card that have names of their own: each framework's pool, what an inference server
// sets aside in PyTorch's, and each of NCCL's communicators.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/report/report.h"

struct pool_bytes {
    uint64_t allocated;
    uint64_t reserved;
};

struct pool_bytes server_pool_bytes(const struct summary *run, const struct snapshot *snapshot,
                                    enum server_pool pool);

void ledger_add_items(const struct summary *run, const struct snapshot *snapshot,
                      struct ledger *ledger, struct texts *texts);
