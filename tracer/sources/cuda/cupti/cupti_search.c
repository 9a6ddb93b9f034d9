#include "tracer/sources/cuda/cupti/cupti_search.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "schema/basics.h"
#include "schema/variables.h"
#include "tracer/core/modules.h"

#define OPEN_FLAGS (RTLD_LAZY | RTLD_LOCAL)

static const struct release {
    const char *runtime;
    const char *cupti;
    unsigned first_driver; // the oldest branch that runs it, from the toolkit's release notes
} RELEASES[] = {
    {"libcudart.so.13", "libcupti.so.13", 580},
    {"libcudart.so.12", "libcupti.so.12", 525},
    {"libcudart.so.11", "libcupti.so.11.8", 0},
};

struct search {
    cupti_trial *try_library;
    struct error *error;
    bool has_found_any;
    enum cupti_answer answer;
};

#ifdef __aarch64__
#define TOOLKIT_TARGET "targets/sbsa-linux/lib"
#else
#define TOOLKIT_TARGET "targets/x86_64-linux/lib"
#endif

// Where wheels, conda and the toolkit put CUPTI, seen from the folder of the runtime.
static const char *const NEAR_RUNTIME[] = {".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64",
                                           "../../../extras/CUPTI/lib64"};
// Seen from a toolkit, a conda environment or a virtual one.
static const char *const IN_PREFIX[] = {"lib64", "lib", "extras/CUPTI/lib64", TOOLKIT_TARGET,
                                        "lib/python3*/site-packages/nvidia/*/lib"};
// Seen from site-packages.
static const char *const NEAR_PACKAGES[] = {"nvidia/*/lib", "../..", "../../../extras/CUPTI/lib64"};

static bool is_over(const struct search *search) {
    return search->answer != CUPTI_UNSUITABLE;
}

static void try_path(struct search *search, const char *path) {
    void *library = is_over(search) ? NULL : dlopen(path, OPEN_FLAGS);
    if (!library)
        return;
    // What is wrong with the likeliest one says most.
    struct error later;
    search->answer = search->try_library(library, search->has_found_any ? &later : search->error);
    search->has_found_any = true;
}

static void try_under(struct search *search, const char *root, size_t root_size,
                      const char *const *folders, size_t count, const char *file) {
    for (size_t i = 0; i < count && !is_over(search); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s/%s/%s", (int)root_size, root, folders[i], file);
        glob_t found = {0};
        bool has_match = strchr(folders[i], '*') && glob(path, 0, NULL, &found) == 0;
        try_path(search, has_match ? found.gl_pathv[0] : path);
        globfree(&found);
    }
}

// Of any package that the job has loaded, which may be the tracer's own.
static void try_near_packages(struct search *search, const char *file) {
    struct module module;
    char path[PATH_MAX];
    char tried[PATH_MAX] = "";
    for (size_t index = 0; !is_over(search) && module_numbered(index, &module, path); index++) {
        char *end = strstr(path, "/site-packages/") ?: strstr(path, "/dist-packages/");
        if (end)
            end[strlen("/site-packages")] = '\0';
        if (!end || strcmp(path, tried) == 0)
            continue;
        memcpy(tried, path, sizeof tried);
        try_under(search, path, strlen(path), NEAR_PACKAGES, COUNT_OF(NEAR_PACKAGES), file);
    }
}

// From what is surest to suit the job to what is least so.
enum reach {
    REACH_ENVIRONMENT,
    REACH_NAMED_TOOLKIT,
    REACH_MACHINE,
    REACH_LIMIT
};

static void try_installed(struct search *search, const char *file, enum reach reach) {
    const char *roots[REACH_LIMIT][2] = {{getenv("VIRTUAL_ENV"), getenv("CONDA_PREFIX")},
                                         {getenv("CUDA_HOME"), getenv("CUDA_PATH")},
                                         {"/usr/local/cuda", "/opt/cuda"}};
    if (reach == REACH_ENVIRONMENT)
        try_near_packages(search, file);
    if (reach == REACH_MACHINE)
        try_path(search, file);
    for (const char **root = roots[reach]; root < roots[reach] + COUNT_OF(*roots); root++)
        if (*root && **root)
            try_under(search, *root, strlen(*root), IN_PREFIX, COUNT_OF(IN_PREFIX), file);
}

// The runtime's own release is likeliest to suit the driver.
static void try_for_runtime(struct search *search, const struct release *release) {
    struct module runtime;
    if (!module_named(release->runtime, &runtime))
        return;
    size_t folder_size = (size_t)(basename(runtime.path) - runtime.path);
    try_under(search, runtime.path, folder_size, NEAR_RUNTIME, COUNT_OF(NEAR_RUNTIME),
              release->cupti);
    for (enum reach reach = 0; reach < REACH_LIMIT; reach++)
        try_installed(search, release->cupti, reach);
}

// From the file's name, as in libcuda.so.535.104.05, since no CUDA call may be made yet. Where the
// name does not say, as under WSL, every release is tried.
static unsigned driver_branch(void) {
    struct module driver;
    AUTO_FREE char *path = module_named("libcuda.so", &driver) ? realpath(driver.path, NULL) : NULL;
    unsigned long branch = path && starts_with(basename(path), "libcuda.so.")
                               ? strtoul(basename(path) + strlen("libcuda.so."), NULL, 10)
                               : 0;
    return branch > 1 ? (unsigned)branch : UINT_MAX;
}

static void try_all(struct search *search) {
    struct module loaded;
    if (module_named("libcupti", &loaded))
        try_path(search, loaded.path);
    const struct release *newest = RELEASES;
    for (unsigned branch = driver_branch(); newest->first_driver > branch;)
        newest++;
    const struct release *end = RELEASES + COUNT_OF(RELEASES);
    for (const struct release *release = newest; release < end; release++)
        try_for_runtime(search, release);
    for (enum reach reach = 0; reach < REACH_LIMIT; reach++)
        for (const struct release *release = newest; release < end; release++)
            try_installed(search, release->cupti, reach);
}

bool cupti_search(cupti_trial *try_library, struct error *error) {
    struct search search = {try_library, error, false, CUPTI_UNSUITABLE};
    const char *chosen = getenv(VARIABLE_CUPTI) ?: "";
    if (*chosen)
        try_path(&search, chosen);
    else
        try_all(&search);
    if (!search.has_found_any && *chosen)
        fail(error, "CUPTI cannot be loaded from " VARIABLE_CUPTI ": %s", dlerror());
    else if (!search.has_found_any)
        fail(error, "CUPTI was not found in a release that suits this driver; set " VARIABLE_CUPTI
                    " to the path of a libcupti.so");
    return search.answer == CUPTI_TAKEN;
}
