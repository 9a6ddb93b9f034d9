// An input in other tools' formats. Each of these reads it and writes all of it to `out`.
#pragma once

#include <stdio.h>

#include "analyzer/engine/recording.h"

// Chrome's JSON, for Perfetto: counters of memory, with kernels, ranges, compiles and failures.
bool export_perfetto(struct input input, FILE *out, struct error *error);
// A pickle for PyTorch's memory viewer.
bool export_snapshot(struct input input, FILE *out, struct error *error);
// For a flame graph: the bytes that each stack had at its device's peak.
bool export_folded(struct input input, FILE *out, struct error *error);
// One row for each event.
bool export_csv(struct input input, FILE *out, struct error *error);
// The tables of database.h as plain ones. `path` is an empty file.
bool export_sqlite(struct input input, const char *path, struct error *error);
