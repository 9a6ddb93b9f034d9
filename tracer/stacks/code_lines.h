// The line of a bytecode offset, from a code object's table. PyCode_Addr2Line starts at the table's
// beginning each time, which is quadratic over the thousands of lines that FX and Inductor write.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code_lines {
    int minor; // of Python 3, which decides the format
    const uint8_t *bytes;
    size_t size;
    int first_line;
};

// Where the last search of a table ended. Zeroed, it is the table's beginning.
struct line_cursor {
    size_t position;
    int offset;
    int lines_down;    // from the first
    int furthest_down; // so far
};

// The first line for an instruction that has none.
int code_lines_find(const struct code_lines *table, struct line_cursor *cursor, int offset);
// Whether a later line has code after the instruction at which a search has ended.
bool code_lines_go_on(const struct code_lines *table, struct line_cursor cursor);
