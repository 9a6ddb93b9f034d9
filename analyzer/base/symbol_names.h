// C++ symbols, cut down to what a reader would recognise.
#pragma once

#include "analyzer/base/text.h"

// "ns::Layer::forward", with no template arguments or parameters.
const char *function_name(struct texts *texts, const char *symbol);

// "relu"; or, for a generic kernel, with the operation inside it: "reduce_kernel<MeanOps>".
const char *kernel_name(struct texts *texts, const char *symbol);

// What a kernel does, as near to its operator's name as its own allows: "gelu", "matmul".
const char *operator_of_kernel(struct texts *texts, const char *symbol);
