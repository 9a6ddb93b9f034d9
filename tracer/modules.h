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

// Where the module keeps the address of a function that it imports. Returns how many slots.
size_t module_find_import(const struct module *module, const char *symbol, void ***slots,
                          size_t room);
// Writes such a slot, which the loader may have made read-only.
bool module_write_slot(const struct module *module, void **slot, void *value);
