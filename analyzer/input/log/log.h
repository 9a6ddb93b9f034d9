// Reads frameworks' logs, line by line, into a sink.
#pragma once

#include "analyzer/input/files/stream.h"
#include "analyzer/input/log/log_sink.h"

// `year` is for times that have none. Notices about the file go to the sink's trace.
// Closes the stream.
bool log_read(struct log_sink *sink, struct stream *stream, const char *path, int year,
              struct error *error);
