// MindSpore's native code: the blocks inside its GPU pool, and the graphs that 1.x compiles by
// itself in PyNative mode, which the Python helper cannot see. Both are doors; see doors.h.
#pragma once

#include "tracer/modules.h"

void mindspore_attach_pool(const struct module *module, void *handle);
void mindspore_attach_compiler(const struct module *module, void *handle);
