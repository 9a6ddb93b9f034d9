// A command's output file, which is private to the user and never takes the place of a recording.
#pragma once

#include <stdio.h>

#include "schema/error.h"

FILE *new_file_create(const char *path, struct error *error);
// For what can be made again, such as a page: it may replace a file whose name has this ending.
// NULL or "-" is standard output.
FILE *new_file_replace(const char *path, const char *ending, struct error *error);
// Removes it unless all of it was written. Returns whether it was.
bool new_file_close(FILE *file, const char *path, bool is_written, struct error *error);
