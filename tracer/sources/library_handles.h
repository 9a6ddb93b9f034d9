// The making and end of cuBLAS's and cuDNN's handles, which take memory with no call to show for
// it, and the workspace that a framework lends to cuBLAS.
#pragma once

#include "tracer/modules.h"

void library_handles_attach_cublas(const struct module *module, void *handle);
void library_handles_attach_cudnn(const struct module *module, void *handle);
