// Reads a pickle of protocol 2 to 5 as data. One that asks for a Python object to be built is
// refused, and one that is cut short gives what it has.
#pragma once

#include "analyzer/input/files/stream.h"
#include "analyzer/input/snapshot/pickle_values.h"

// The caller deinitializes the pickle whether or not this succeeds. The error has no path in it.
bool pickle_read(struct stream *stream, struct pickle *pickle, struct error *error);
