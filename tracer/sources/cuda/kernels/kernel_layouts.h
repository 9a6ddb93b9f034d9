// The argument sizes of the loaded kernels, by name. Handles would not do: they are reused, and a
// launch may pass a CUfunction or a CUkernel. Where loaded kernels share a name, the layout is what
// can safely be read from any of them.
#pragma once

#include "tracer/sources/cuda/kernels/cubin.h"

// Returns the key of the first kernel's name, which it records; 0 if the cubin has none.
uint64_t kernel_layouts_load(const void *cubin, size_t size);
void kernel_layouts_unload(const void *cubin, size_t size);

// Takes the key of the kernel's name, and no lock. Only the first `count` sizes exist. NULL if the
// kernel is unknown.
const struct kernel_layout *kernel_layouts_find(uint64_t name_key);

// From now on no layout is found.
void kernel_layouts_distrust(void);
