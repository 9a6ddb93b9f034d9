// Which kernels used which blocks, and whose blocks were computed from whose. The first use is
// taken as the writer. PyTorch's foreach kernels carry many stale addresses, so they count only as
// the first use of a recent block, at its start.
#pragma once

#include "analyzer/engine/memory/live_memory.h"

struct uses {
    struct live_memory *memory;
    struct summary *run;
    bool *takes_table;     // stb_ds arrays: by kernel name,
    uint8_t *inputs_noted; // and by site
};

void uses_deinit(struct uses *uses);

// Takes in the trace's new names.
void uses_extend(struct uses *uses);

struct use {
    uint32_t what;  // a kernel's name, or a copy or a memset
    uint64_t bytes; // from each address, where that is known
    uint64_t tick;
    uint64_t step_tick; // where the leader's step began
    uint32_t leader;
};

void uses_add(struct uses *uses, const struct use *use, const uint64_t *addresses, size_t count);
