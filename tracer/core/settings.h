// How much is recorded, as the environment had it when recording began.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct settings {
    bool has_launches; // with copies and memsets
    bool has_kernel_times;
    bool has_native_stacks; // on every event, not only where the driver makes something
    bool has_holders;
    unsigned scan_every_ms; // for tests of the holder scan; 0 for its own schedule
    uint64_t budget_bytes;  // of the trace; 0 for no limit
};

extern struct settings tracer_settings;

// Also puts them in the trace. A value that is not understood gets a warning, and its default.
void settings_read(void);
