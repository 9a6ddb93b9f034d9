// From an array of TensorFlow, JAX, Paddle, MindSpore or MegEngine to its block. That is a chain of
// pointers through C++ objects whose layout changes with each release, so the chain is learnt: it
// is the shortest that leads two arrays to two live blocks. Where both come to the same object they
// have left their own, as for the allocator, and that way is given up.
#pragma once

#include "tracer/python/scan/frameworks.h"

// At the start of each scan.
void native_arrays_begin(void);

// 0 if it has none on a device, or none is found.
uint64_t native_array_data(python_object *array, enum scanned_class kind);
