// CUDA contexts: their birth, their death, and which device each is on.
#pragma once

#include "tracer/sources/cuda/cupti/cupti_api.h"

void contexts_on_created(CUcontext context);
void contexts_on_destroyed(CUcontext context);

// 0 if CUPTI does not know the context.
uint32_t contexts_device(CUcontext context);
