#include "tracer/core/hooks.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdatomic.h>

#include "schema/basics.h"

#define SEEN_SLOTS 8192
#define MAX_HOOKS 64

static struct hook hooks[MAX_HOOKS];
static size_t hook_count;

void hooks_register(const struct hook *table) {
    for (; table && table->file && hook_count < MAX_HOOKS; table++)
        hooks[hook_count++] = *table;
}

// With `claims`, true for one caller only. A module is known by its address, so one that takes the
// place of an unloaded one is missed.
static bool is_first_visit(const struct module *module, size_t hook, bool claims) {
    static _Atomic uintptr_t seen[SEEN_SLOTS];
    uintptr_t key = module->start + hook + 1;
    for (size_t i = 0, slot = key % (SEEN_SLOTS - 1); i < SEEN_SLOTS; i++) {
        _Atomic uintptr_t *entry = &seen[(slot + i) % SEEN_SLOTS];
        uintptr_t found = 0;
        if (claims ? atomic_compare_exchange_strong(entry, &found, key) : !(found = *entry))
            return true;
        if (found == key)
            return false;
    }
    return false;
}

static void try_hook(size_t hook, const struct module *listed, const char *path) {
    if (fnmatch(hooks[hook].file, basename(path), 0) != 0 || !is_first_visit(listed, hook, false))
        return;
    // Waits for a load that is under way. No lock of ours may be held meanwhile, since the loading
    // thread can call us.
    void *handle = dlopen(*path ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    struct module module;
    if (handle && module_at(listed->start, &module) && is_first_visit(&module, hook, true))
        hooks[hook].attach(&module, handle);
    // A hook that fits any module must not keep the job's plug-ins from being unloaded.
    if (handle && hooks[hook].needs)
        dlclose(handle);
}

void hooks_attach(void) {
    static _Atomic uint64_t loaded_at_last_call;
    uint64_t loaded = modules_loaded();
    if (loaded == loaded_at_last_call)
        return;
    struct module module;
    bool is_wanted[MAX_HOOKS] = {0};
    for (size_t hook = 0; hook < hook_count; hook++)
        is_wanted[hook] = !hooks[hook].needs || module_named(hooks[hook].needs, &module);
    char path[PATH_MAX];
    for (size_t index = 0; module_numbered(index, &module, path); index++)
        for (size_t hook = 0; hook < hook_count; hook++)
            if (is_wanted[hook])
                try_hook(hook, &module, path);
    loaded_at_last_call = loaded;
}
