// What a report is made from: a trace, logs, or both.
#pragma once

#include "schema/trace_reader.h"

struct input {
    const char *trace; // NULL for logs alone
    char **logs;       // an stb_ds array
};

// By its content: a file that can be read and is not SQLite's. An empty one goes by its name.
bool input_is_log(const char *path);

// With logs, the result is a trace made for the purpose, whose file is already removed.
struct trace *input_open(struct input input, struct error *error);
