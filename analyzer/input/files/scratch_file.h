// Files in TMPDIR that last only while an input is read.
#pragma once

#include <limits.h>

#include "analyzer/input/files/stream.h"

// An empty one. Returns its descriptor, or -1. The caller removes it.
int scratch_file_create(char path[PATH_MAX], struct error *error);
// One with the rest of a stream in it.
bool scratch_file_copy(struct stream *stream, char path[PATH_MAX], struct error *error);
