// What other settings of PyTorch's allocator would have made of a run's own requests.
#pragma once

#include "analyzer/engine/summary/summary.h"
#include "analyzer/predict/allocator/pool_model.h"

struct trial {
    struct pool_settings settings;
    uint64_t peak_reserved;
    bool fits; // up to the run's end, or up to and with the request that failed
};

// The settings that the run had.
struct pool_settings recorded_settings(const struct summary *run, uint32_t device);

// An stb_ds array, whose first has the run's own settings. `capacity` is what the pool can have.
// It reads the trace again; NULL if that fails.
struct trial *trials_run(const struct summary *run, uint32_t device, uint64_t capacity);
