// Names of output files that differ by process, host or rank.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// What torchrun, MPI or Slurm calls this process, or NULL.
const char *launcher_rank(void);

// Fills in %p, %h, %r and %%. False if the result does not fit.
bool file_name_expand(const char *pattern, char *path, size_t size);
