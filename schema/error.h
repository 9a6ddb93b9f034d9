// How a failure travels to `main`: a sentence that says what, where and what to do.
#pragma once

#include <stdbool.h>

struct error {
    char message[1024];
};

// Sets the message and returns false, so that a caller can `return fail(...)`.
bool fail(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
