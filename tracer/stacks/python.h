// The calling thread's Python frames, read without the GIL. That is safe because a thread's frames
// change only when that thread runs Python, and it is busy calling us.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

// From the innermost out. Returns how many.
size_t python_capture(struct python_frame *frames, size_t room);

// Sends the definition of a frame that is still on this thread's stack.
bool python_define(const struct python_frame *frame, uint64_t key);
