// What a report is made from: a recording, logs, or both. A recording is a trace or another tool's
// file.
#pragma once

#include "schema/trace_reader.h"

struct input {
    const char *trace; // NULL for logs alone
    char **logs;       // an stb_ds array
};

// By its content: a file that can be read and is no recording. An empty one goes by its name, and
// standard input counts as a log until it is read.
bool input_is_log(const char *path);

// Of anything but a plain trace, the result is a trace made for the purpose, whose file is already
// removed.
struct trace *input_open(struct input input, struct error *error);

// Writes that trace into `path`, which is new or empty.
bool input_save(struct input input, const char *path, struct error *error);

// The same as input_open, but a plain trace is never read through a copy if its filesystem has
// locks.
struct trace *input_open_to_follow(const char *path, struct error *error);
