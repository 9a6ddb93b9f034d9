// A command's output file, which is private to the user. No output ever replaces an input or a
// trace, under any name or link.
#pragma once

#include <stdio.h>

#include "schema/error.h"

// For each file that the command reads. "-" is standard input.
void new_file_spare(const char *input);

// A device or a pipe is written to as it is.
FILE *new_file_create(const char *path, struct error *error);
// The same for SQLite to fill, which needs a regular file.
FILE *new_file_create_database(const char *path, struct error *error);
// For what can be made again, such as a page: it may replace a file whose name has this ending.
// NULL or "-" is standard output.
FILE *new_file_replace(const char *path, const char *ending, struct error *error);
// Removes it unless all of it was written. Returns whether it was.
bool new_file_close(FILE *file, const char *path, bool is_written, struct error *error);
