// Follows Python's tracebacks through a log's lines.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct traceback_line {
    char *file;
    char *function;
    char *source;
    uint32_t line;
};

struct traceback {
    struct traceback_line *lines; // an stb_ds array, outermost first
    char *wrapped;                // the start of a line that a terminal broke
    unsigned breaks;
    bool awaits_source;
    struct traceback_line heading; // of a frame as IPython prints it, until its line comes
};

void traceback_clear(struct traceback *traceback);
void traceback_add_line(struct traceback *traceback, const char *line);
