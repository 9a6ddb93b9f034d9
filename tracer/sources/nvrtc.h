// NVRTC's compiles, in modules that link it. CUPTI knows nothing of NVRTC, so where a library
// looks it up with dlsym only the load of the result is seen.
#pragma once

#include "tracer/modules.h"

// A door; see doors.h.
void nvrtc_attach(const struct module *module, void *handle);
