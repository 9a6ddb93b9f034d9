#include "tracer/sources/cupti_search.h"

#include <dlfcn.h>
#include <glob.h>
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
// Seen from a toolkit, a conda environment or a virtual one.
static const char *const IN_PREFIX[] = {"lib64", "lib", "extras/CUPTI/lib64",
                                        "targets/x86_64-linux/lib",
                                        "lib/python3*/site-packages/nvidia/*/lib"};
// Seen from site-packages.
static const char *const NEAR_PACKAGES[] = {"nvidia/*/lib", "../..", "../../../extras/CUPTI/lib64"};

static void *open_under(const char *root, size_t root_size, const char *const *folders,
                        size_t count, const char *file) {
    void *library = NULL;
    for (size_t i = 0; i < count && !library; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s/%s/%s", (int)root_size, root, folders[i], file);
        glob_t found = {0};
        bool has_match = strchr(folders[i], '*') && glob(path, 0, NULL, &found) == 0;
        library = dlopen(has_match ? found.gl_pathv[0] : path, OPEN_FLAGS);
        globfree(&found);
    }
    return library;
}

// Of any package that the job has loaded, which may be the tracer's own.
static void *open_near_packages(const char *file) {
    struct module module;
    char path[PATH_MAX];
    char tried[PATH_MAX] = "";
    void *library = NULL;
    for (size_t index = 0; !library && module_numbered(index, &module, path); index++) {
        char *end = strstr(path, "/site-packages/") ?: strstr(path, "/dist-packages/");
        if (end)
            end[strlen("/site-packages")] = '\0';
        if (!end || strcmp(path, tried) == 0)
            continue;
        memcpy(tried, path, sizeof tried);
        library = open_under(path, strlen(path), NEAR_PACKAGES, COUNT_OF(NEAR_PACKAGES), file);
    }
    return library;
}

// From what is surest to suit the job to what is least so.
enum reach {
    REACH_ENVIRONMENT,
    REACH_NAMED_TOOLKIT,
    REACH_MACHINE,
    REACH_LIMIT
};

static void *open_installed(const char *file, enum reach reach) {
    const char *roots[REACH_LIMIT][2] = {{getenv("VIRTUAL_ENV"), getenv("CONDA_PREFIX")},
                                         {getenv("CUDA_HOME"), getenv("CUDA_PATH")},
                                         {"/usr/local/cuda", "/opt/cuda"}};
    void *library = reach == REACH_ENVIRONMENT ? open_near_packages(file)
                    : reach == REACH_MACHINE   ? dlopen(file, OPEN_FLAGS)
                                               : NULL;
    for (const char **root = roots[reach]; root < roots[reach] + COUNT_OF(*roots) && !library;
         root++)
        if (*root && **root)
            library = open_under(*root, strlen(*root), IN_PREFIX, COUNT_OF(IN_PREFIX), file);
    return library;
}

// The runtime's own release is known to suit the driver.
static void *open_for_runtime(const struct release *release) {
    struct module runtime;
    if (!module_named(release->runtime, &runtime))
        return NULL;
    size_t folder_size = (size_t)(basename(runtime.path) - runtime.path);
    void *library =
        open_under(runtime.path, folder_size, NEAR_RUNTIME, COUNT_OF(NEAR_RUNTIME), release->cupti);
    for (enum reach reach = 0; reach < REACH_LIMIT && !library; reach++)
        library = open_installed(release->cupti, reach);
    return library;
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
    for (enum reach reach = 0; reach < REACH_LIMIT; reach++)
        for (size_t i = 0; i < COUNT_OF(RELEASES) && !library; i++)
            library = open_installed(RELEASES[i].cupti, reach);
    if (!library)
        fail(error, "CUPTI was not found; set " VARIABLE_CUPTI " to the path of a libcupti.so");
    return library;
}
