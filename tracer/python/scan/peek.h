// Reads of memory that may not be there. PyTorch's threads free C++ objects without the GIL, and
// some words only look like pointers; so the kernel does the reading, and a bad address gives 0.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// False if this system forbids such reads. Pages are remembered until peek_end.
bool peek_begin(void);
void peek_end(void);

// Word number `index` from an address that is a multiple of 8.
uint64_t peek(uint64_t address, int64_t index);

// Whether a string that ends in a NUL lies there.
bool peek_is_text(uint64_t address, const char *text);
