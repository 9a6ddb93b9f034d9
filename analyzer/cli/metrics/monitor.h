// Follows many traces, each with an engine of its own. Folders are listed again at each round,
// since ranks start at different times.
#pragma once

#include <stdio.h>

#include "schema/error.h"

struct monitor {
    char **inputs;                  // ends with NULL
    struct followed_trace **traces; // an stb_ds array
    size_t next;                    // in this round
    bool is_behind;                 // on some trace, in this round
    bool is_over;                   // every job had ended at the last round
};

void monitor_deinit(struct monitor *monitor);

// Reads on in one trace, for a moment. False when that was the round's last; the next call starts
// another.
bool monitor_advance(struct monitor *monitor);

// Fails if there is no trace, or one that could not be read.
bool monitor_check(const struct monitor *monitor, struct error *error);
void monitor_print(const struct monitor *monitor, FILE *out);
