// Where the trace goes. No existing file is ever opened, so each process gets its own.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Reads the settings and the working folder, which the job may change later.
void output_init(void);

// Creates the file, empty, and returns its path. If it is not the one asked for, says so on
// stderr. NULL, after a warning, if no file can be made.
const char *output_create(void);

// Replaces %p, %h, %r and %%. False if the result does not fit.
bool output_expand(const char *pattern, char *path, size_t size);
