// The shared objects and the executable that are loaded in the job.
#pragma once

#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct module {
    const char *path; // empty for the executable
    uintptr_t bias;
    const ElfW(Phdr) * headers;
    ElfW(Half) header_count;
    uintptr_t start;
    uintptr_t end;
};

// The first whose file name starts with `prefix`.
bool module_named(const char *prefix, struct module *module);
bool module_at(uintptr_t address, struct module *module);
// In the order of loading. `path` gets a copy, which outlasts the module.
bool module_numbered(size_t index, struct module *module, char path[PATH_MAX]);

// Changes whenever a library is loaded.
uint64_t modules_loaded(void);

static inline bool module_holds(const struct module *module, uintptr_t address) {
    return address >= module->start && address < module->end;
}
