// Reads frameworks' logs, line by line, into a sink.
#pragma once

#include "analyzer/import/log_sink.h"

// `year` is for times that have none. Notices about the file go to the sink's trace.
bool log_read(struct log_sink *sink, const char *path, int year, struct error *error);
