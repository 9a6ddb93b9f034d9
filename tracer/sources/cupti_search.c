#include "tracer/sources/cupti_search.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "schema/basics.h"
#include "schema/variables.h"
#include "tracer/modules.h"

#define OPEN_FLAGS (RTLD_LAZY | RTLD_LOCAL)

static const struct release {
    const char *runtime;
    const char *cupti;
} RELEASES[] = {
    {"libcudart.so.13", "libcupti.so.13"},
    {"libcudart.so.12", "libcupti.so.12"},
    {"libcudart.so.11", "libcupti.so.11.8"},
};

// Where wheels, conda and the toolkit put CUPTI, seen from the folder of the runtime.
static const char *const NEAR_RUNTIME[] = {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64",
                                           "../../../extras/CUPTI/lib64"};
static const char *const IN_TOOLKIT[] = {"lib64", "lib", "extras/CUPTI/lib64"};

static void *open_under(const char *root, size_t root_size, const char *const *folders,
                        size_t count, const char *file) {
    void *library = NULL;
    for (size_t i = 0; i < count && !library; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s/%s/%s", (int)root_size, root, folders[i], file);
        library = dlopen(path, OPEN_FLAGS);
    }
    return library;
}

static void *open_installed(const char *file) {
    const char *roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), getenv("CONDA_PREFIX"),
                           "/usr/local/cuda"};
    void *library = dlopen(file, OPEN_FLAGS);
    for (size_t i = 0; i < COUNT_OF(roots) && !library; i++)
        if (roots[i] && *roots[i])
            library =
                open_under(roots[i], strlen(roots[i]), IN_TOOLKIT, COUNT_OF(IN_TOOLKIT), file);
    return library;
}

// The runtime's own release is known to suit the driver.
static void *open_for_runtime(const struct release *release) {
    struct module runtime;
    if (!module_named(release->runtime, &runtime))
        return NULL;
    size_t folder_size = (size_t)(basename(runtime.path) - runtime.path);
    return open_under(runtime.path, folder_size, NEAR_RUNTIME, COUNT_OF(NEAR_RUNTIME),
                      release->cupti)
               ?: open_installed(release->cupti);
}

void *cupti_search(struct error *error) {
    const char *chosen = getenv(VARIABLE_CUPTI);
    if (chosen && *chosen) {
        void *library = dlopen(chosen, OPEN_FLAGS);
        if (!library)
            fail(error, "CUPTI cannot be loaded from " VARIABLE_CUPTI ": %s", dlerror());
        return library;
    }
    struct module loaded;
    void *library = module_named("libcupti", &loaded) ? dlopen(loaded.path, OPEN_FLAGS) : NULL;
    for (size_t i = 0; i < COUNT_OF(RELEASES) && !library; i++)
        library = open_for_runtime(&RELEASES[i]);
    for (size_t i = 0; i < COUNT_OF(RELEASES) && !library; i++)
        library = open_installed(RELEASES[i].cupti);
    if (!library)
        fail(error, "CUPTI was not found; set " VARIABLE_CUPTI " to the path of a libcupti.so");
    return library;
}
