// The calling thread's Python frames, read without the GIL. That is safe because a thread's frames
// change only when that thread runs Python, and it is busy calling us.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Deeper stacks lose their outermost frames.
#define MAX_PYTHON_FRAMES 256

// Enough to tell one call site from another, even after a code object's address is reused.
struct python_frame {
    const void *code;
    const void *file;
    const void *function;
    int32_t first_line;
    int32_t offset; // into the bytecode
};

void python_init(void);

// Whether the process has an interpreter that we can read.
bool python_is_present(void);
bool python_is_finalizing(void);
bool python_owns_code_at(uintptr_t address);

// From the innermost out. Returns how many. `layer` gets the first argument of the innermost frame
// that runs the code given to python_set_layer_call.
size_t python_capture(struct python_frame *frames, size_t room, const void **layer);
void python_set_layer_call(const void *code);

// Whether one of this thread's frames is in a file whose path has one of these parts.
bool python_is_inside(const char *const *parts, size_t count);

// With the GIL: a variable of any frame object, or NULL. Unlike f_locals, this keeps nothing alive.
void *python_variable(const void *frame_object, size_t index);

// Sends the definition of a frame that is still on this thread's stack.
bool python_define(const struct python_frame *frame, uint64_t key);
