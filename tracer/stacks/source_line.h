// A line of the job's source, copied into the trace so that it reads on another machine.
// For the writer thread only: the files that were read last are kept.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct source_line {
    char text[256]; // empty if the file cannot be read
};

struct source_line source_line_read(const char *path, uint32_t line);
