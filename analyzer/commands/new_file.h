// A command's output file, which never takes the place of another and is private to the user.
#pragma once

#include <stdio.h>

#include "schema/error.h"

FILE *new_file_create(const char *path, struct error *error);
// Removes it unless all of it was written. Returns whether it was.
bool new_file_close(FILE *file, const char *path, bool is_written, struct error *error);
