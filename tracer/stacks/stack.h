// The caller's stack, as a key. A stack seen before costs a walk, a hash and a lookup.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "tracer/core/modules.h"
#include "tracer/stacks/python.h"

// Unwinding native frames takes microseconds, so frequent events do without where they can.
enum stack_detail {
    STACK_PYTHON,
    STACK_PYTHON_OR_NATIVE, // native only in a process with no Python
    STACK_BOTH
};

// 0 if there are no frames, or no room to define them.
uint64_t stack_capture(enum stack_detail detail);

// The same with STACK_PYTHON_OR_NATIVE, and the innermost nn.Module whose call is under way, or 0.
uint64_t stack_capture_in_layer(uint64_t *layer, struct model_frame *model);

// The same with STACK_BOTH, and whether the call came through `module`.
uint64_t stack_capture_through(const struct module *module, bool *is_through);
