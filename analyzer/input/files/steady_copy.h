// Opens a trace file, through a copy where its job could change it under us: where the job may be
// folding it, or where the filesystem has no locks.
#pragma once

#include "schema/trace_reader.h"

struct trace *trace_open_steady(const char *path, struct error *error);
