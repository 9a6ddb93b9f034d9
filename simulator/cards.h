// The cards that come with the simulator: a calibration file for each, named after it.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

// By its name or its alias, in any case. Spaces, hyphens and underscores do not count.
bool cards_find(const char *folder, const char *name, char path[PATH_MAX]);

// A line for each, smallest first: its name, the bytes that CUDA offers, and those of a context.
void cards_list(const char *folder, FILE *out);

// The same line for one file.
void cards_describe(const char *path, FILE *out);
