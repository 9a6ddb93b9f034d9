// The module `_vramtrace.native`, through which the helper records. native.pyi describes it.
#pragma once

#include "tracer/python/api.h"

// Ends with a row that has no name.
extern struct python_method NATIVE_METHODS[];
