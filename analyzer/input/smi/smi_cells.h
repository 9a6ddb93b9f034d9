// A line of nvidia-smi's CSV, or of `dmon`, as cells; and what a cell holds.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_CELLS 256
#define MAX_SMI_LINE_BYTES 8192

struct cells {
    char text[MAX_SMI_LINE_BYTES];
    const char *items[MAX_CELLS]; // trimmed, and without their quotes
    size_t count;
};

// A comma, a semicolon or a tab; or a space, for dmon's heading.
char delimiter_of(const char *line);
void cells_split(struct cells *cells, const char *line, char delimiter);

// Empty for a column that the line does not have.
const char *cell_at(const struct cells *cells, int column);

struct amount {
    bool is_number;
    bool has_fraction;
    bool has_other_unit; // such as % or W
    double value;
    double unit_bytes; // 0 with no unit of memory
};

// `unit_bytes` is the column's, which says whether "1,500" has decimals.
struct amount amount_of(const char *cell, double unit_bytes);

// The unit of memory that is named anywhere in this text, or 0. nvidia-smi's MB is a MiB.
double unit_in(const char *text);
