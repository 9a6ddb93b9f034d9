// The tables that frameworks print about their memory, a figure or two to a line: the statistics of
// XLA's allocator, a compiled program's largest buffers, and torch.cuda.memory_summary().
#pragma once

#include <stdint.h>

#include "analyzer/input/log/oom_wordings.h"

#define BUFFERS_KEPT 3

// Each is the last of its kind in the log. A size of 0 is not known.
struct memory_tables {
    double limit;
    double in_use;
    char operation[MAX_NAME_BYTES];

    struct peak_buffer {
        double bytes;
        char shape[MAX_NAME_BYTES];
        char operation[MAX_NAME_BYTES];
        char file[512];
        uint32_t line;
    } buffers[BUFFERS_KEPT];
    unsigned buffer_count; // may be more than are kept

    struct pool_summary_table {
        uint64_t count;
        double first_allocated;
        double device;
        double failures;
        double allocated[2]; // now, and at the peak
        double reserved[2];
    } summary;

    unsigned lines_left; // of the table that is being read
};

void memory_tables_add_line(struct memory_tables *tables, const char *line);
// A message may be followed by any of them.
void memory_tables_expect(struct memory_tables *tables);
