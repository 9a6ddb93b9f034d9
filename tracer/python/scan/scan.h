// One holder scan: what each tensor is for, and which variable keeps it alive.
//
// It holds the GIL from start to end, and only reads. It runs no bytecode, keeps no reference and
// leaves the collector alone, so the job cannot tell it from another thread's turn.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct scan_request {
    bool wants_holders; // otherwise only layers and roles
    // The whole heap is walked if the variables lead to fewer blocks than this.
    int64_t expected_blocks;
};

// With the GIL. Returns how many blocks the variables led to.
int64_t scan_run(struct scan_request request);
