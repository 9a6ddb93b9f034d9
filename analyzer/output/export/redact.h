// A copy of a trace that can be shown to strangers. It keeps sizes, times, line numbers, and the
// names of functions, kernels, layers and variables. It loses folders, source text, the host's
// name, the cards' UUIDs and the command line.
#pragma once

#include "analyzer/input/input.h"

// `path` is an empty file.
bool redact_into(struct input input, const char *path, struct error *error);
