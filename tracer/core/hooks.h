// A hook listens at a function that a library imports. Each is attached once to each module that it
// is meant for, however late that module is loaded.
#pragma once

#include "tracer/core/modules.h"

struct hook {
    const char *file;  // a pattern for the module's name
    const char *needs; // the start of the name of another that must be loaded, or NULL
    void (*attach)(const struct module *module, void *handle);
};

// As the tracer loads. The table ends with a row that has no file, and may be NULL.
void hooks_register(const struct hook *table);

// Does nothing unless a library has been loaded since the last call. For any thread.
void hooks_attach(void);
