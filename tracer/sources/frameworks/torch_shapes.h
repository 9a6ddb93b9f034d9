// The type and shape of the tensor for which PyTorch asks its allocator for a block.
#pragma once

#include "tracer/core/modules.h"
#include "tracer/python/scan/torch_objects.h"

#define MAX_SHAPES_TOGETHER 4

void torch_shapes_attach(const struct module *module, void *handle);

// From inside the allocator: the key of a string such as "float32[32,512]", or 0.
uint64_t torch_shape_of_request(void);
// The key of a string that has these; 0 if there are none, or too many have been new.
uint64_t torch_shapes_record(const struct tensor_sizes *tensors, size_t count);
