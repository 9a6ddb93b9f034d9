// The virtual table `events`, which decodes a trace's chunks as it is read.
#pragma once

#include <sqlite3.h>

#include "schema/trace_reader.h"

// The trace must outlast the database.
bool event_table_add(sqlite3 *database, const struct trace *trace);
