// The type and shape of the tensor for which PyTorch asks its allocator for a block.
#pragma once

#include "tracer/core/modules.h"

void torch_shapes_attach(const struct module *module, void *handle);

// From inside the allocator: the key of a string such as "float32[32,512]", or 0.
uint64_t torch_shape_of_request(void);
