// Each call of a model: its inputs' types and shapes, and whether autograd and autocast are on.
// A call is seen at its first allocation, so no hook is added to the job's modules.
#pragma once

#include "schema/event.h"
#include "tracer/core/modules.h"
#include "tracer/stacks/python.h"

void torch_calls_attach(const struct module *module, void *handle);

// For each request, before it is recorded.
void torch_calls_follow(const struct event *request, struct model_frame outermost);
