// The calling thread's Python frames, read without the GIL. That is safe because a thread's frames
// change only when that thread runs Python, and it is busy calling us.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Deeper stacks lose their outermost frames.
#define MAX_PYTHON_FRAMES 256

// A call site.
struct python_frame {
    const void *code;
    uint32_t generation; // differs for a later code object at the same address
    int32_t offset;      // into the bytecode
};

// The outermost call of a layer.
struct model_frame {
    const void *frame; // the interpreter's; NULL if there is no such call
    uint64_t caller;   // differs for each place that makes one
};

struct python_stack {
    uint64_t hash; // of its frames
    uint32_t count;
    // The first argument of the innermost frame that runs the code given to python_set_layer_call.
    const void *layer;
    struct model_frame model;
    struct python_frame frames[MAX_PYTHON_FRAMES]; // from the innermost out
};

void python_init(void);

// Whether the process has an interpreter that we can read.
bool python_is_present(void);
bool python_is_finalizing(void);
bool python_owns_code_at(uintptr_t address);

void python_capture(struct python_stack *stack);
void python_set_layer_call(const void *code);

// Sends the definition of a frame that is still on this thread's stack.
bool python_define(const struct python_frame *frame, uint64_t key);
