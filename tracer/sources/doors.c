#include "tracer/sources/doors.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdatomic.h>

#include "schema/basics.h"
#include "tracer/sources/exits.h"
#include "tracer/sources/library_handles.h"
#include "tracer/sources/mindspore.h"
#include "tracer/sources/nvrtc.h"
#include "tracer/sources/torch_pool.h"

#define SEEN_SLOTS 8192

static const struct door {
    const char *file;  // a pattern for the module's name
    const char *needs; // the start of the name of another that must be loaded, or NULL
    void (*attach)(const struct module *module, void *handle);
} DOORS[] = {
    {"libc10_cuda*", NULL, torch_pool_attach},
    {"libmindspore_gpu.so*", NULL, mindspore_attach_pool},
    {"libmindspore_backend.so", NULL, mindspore_attach_compiler},
    {"libmindspore.so", NULL, mindspore_attach_compiler},
    {"_c_expression.*", NULL, mindspore_attach_compiler},
    {"*", "libc.so", exits_attach},
    {"*", "libnvrtc", nvrtc_attach},
    {"*", "libcublas.", library_handles_attach_cublas},
    {"*", "libcudnn.", library_handles_attach_cudnn},
};

// With `claims`, true for one caller only. A module is known by its address, so one that takes the
// place of an unloaded one is missed.
static bool is_first_visit(const struct module *module, size_t door, bool claims) {
    static _Atomic uintptr_t seen[SEEN_SLOTS];
    uintptr_t key = module->start + door + 1;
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

static void try_door(size_t door, const struct module *listed, const char *path) {
    if (fnmatch(DOORS[door].file, basename(path), 0) != 0 || !is_first_visit(listed, door, false))
        return;
    // Waits for a load that is under way. No lock of ours may be held meanwhile, since the loading
    // thread can call us.
    void *handle = dlopen(*path ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    struct module module;
    if (handle && module_at(listed->start, &module) && is_first_visit(&module, door, true))
        DOORS[door].attach(&module, handle);
    // A door that fits any module must not keep the job's plug-ins from being unloaded.
    if (handle && DOORS[door].needs)
        dlclose(handle);
}

void doors_open(void) {
    static _Atomic uint64_t loaded_at_last_look;
    uint64_t loaded = modules_loaded();
    if (loaded == loaded_at_last_look)
        return;
    struct module module;
    bool is_wanted[COUNT_OF(DOORS)];
    for (size_t door = 0; door < COUNT_OF(DOORS); door++)
        is_wanted[door] = !DOORS[door].needs || module_named(DOORS[door].needs, &module);
    char path[PATH_MAX];
    for (size_t index = 0; module_numbered(index, &module, path); index++)
        for (size_t door = 0; door < COUNT_OF(DOORS); door++)
            if (is_wanted[door])
                try_door(door, &module, path);
    loaded_at_last_look = loaded;
}
