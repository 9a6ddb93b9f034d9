// The blocks inside PyTorch's caching allocator. It tells its profiler of each one, whether or not
// a profiler is on, through two imported functions; we put ourselves in front of those.
#pragma once

#include "tracer/modules.h"

// A door; see doors.h.
void torch_pool_attach(const struct module *module, void *handle);

// The library whose own driver allocations are the pool's segments. NULL until attached.
const struct module *torch_pool_module(void);
