// Loads of modules and libraries, and what the driver compiles on the way.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A module that this thread is loading has a kernel whose name has this key.
void module_calls_note_kernel(uint64_t name);

// Whether a recent call with this correlation id was recorded as a compile by the driver.
bool module_calls_has_recorded(uint32_t correlation);
