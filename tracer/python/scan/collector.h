// The objects that Python's garbage collector tracks, read from its own lists. gc.get_objects()
// would take a reference to each, and 8 bytes for each.
#pragma once

#include "tracer/python/scan/objects.h"

// From the newest, until `visit` returns non-zero. Frozen objects are left out.
void collector_visit_objects(reference_visitor *visit, void *context);
