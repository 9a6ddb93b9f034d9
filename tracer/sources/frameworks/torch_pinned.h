// PyTorch's caching host allocator. Each of its blocks is a whole one of the driver's, which it
// never gives back by itself. So a block is put down to the line that last took it: when it is
// handed out again, it is recorded as freed and pinned anew.
#pragma once

#include "tracer/core/modules.h"

void torch_pinned_attach(const struct module *module, void *handle);
