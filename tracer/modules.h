// The shared objects and the executable that are loaded in the job.
#pragma once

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

// Changes whenever a library is loaded.
uint64_t modules_loaded(void);

static inline bool module_holds(const struct module *module, uintptr_t address) {
    return address >= module->start && address < module->end;
}

bool module_imports(const struct module *module, const char *symbol);

// Sends the module's calls of an imported function to `replacement`. False if that failed.
bool module_redirect(const struct module *module, const char *symbol, void *replacement);
