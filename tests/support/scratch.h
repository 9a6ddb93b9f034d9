// A folder of its own for each test, which is the working folder while the test runs.
#pragma once

#include <stddef.h>

void scratch_enter(void);
void scratch_leave(void);

void write_file(const char *path, const void *bytes, size_t size);
// With a NUL after its last byte. It lasts until the test ends.
char *read_file(const char *path, size_t *size);

// Lasts until the test ends.
char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
