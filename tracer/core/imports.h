// The functions that a loaded module calls through the loader, and how to get in front of them.
// A pattern is a symbol, in which * stands for anything; the first symbol that matches is meant.
#pragma once

#include "tracer/core/modules.h"

bool module_imports(const struct module *module, const char *pattern);

// Sends the module's calls of the function to `replacement`. False if that failed.
bool module_redirect(const struct module *module, const char *pattern, void *replacement);

// The same, having first stored the function that they reached. `handle` is the module's, from
// dlopen. If `original` already holds some other function, the module is left alone.
bool module_intercept(const struct module *module, void *handle, const char *pattern,
                      void *replacement, void **original);

// Writes a pointer among the module's data, read-only or not: one in a virtual table, say.
bool module_write_slot(const struct module *module, void **slot, void *value);

// The mangled name of a C++ object's class. The ABI puts its type_info just before the virtual
// functions. Empty for code that was built without RTTI.
static inline const char *class_name_of(const void *object) {
    const char *const *type_info = (*(const char *const *const *const *)object)[-1];
    return type_info ? type_info[1] : "";
}
