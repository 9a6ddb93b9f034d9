// A summary: the reports of some ranks, as JSON, with nothing that follows the length of the run.
#pragma once

#include <stdio.h>

#include "analyzer/report/report.h"
#include "schema/error.h"

// By its content.
bool summary_file_is(const char *path);

// `reports` is an stb_ds array.
void summary_file_write(const struct report *reports, FILE *out);
// Adds its reports to an stb_ds array.
bool summary_file_read(const char *path, struct report **reports, struct error *error);
