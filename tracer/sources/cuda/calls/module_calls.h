// Loads of modules and libraries, and what the driver compiles on the way.
#pragma once

#include <stdint.h>

// A module that this thread is loading has a kernel whose name has this key.
void module_calls_note_kernel(uint64_t name);
