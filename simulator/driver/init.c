// The driver's start and end, the injection of a tool, and the lookup of entry points.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "simulator/driver/driver.h"

static _Atomic CUresult state = CUDA_ERROR_NOT_INITIALIZED;

CUresult driver_state(void) {
    return state;
}

static void inject(void) {
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path && *path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
    if (!initialize) {
        if (path && *path)
            fprintf(stderr, "simgpu: cannot inject: %s\n", dlerror());
        return;
    }
    *sim_place() = SIM_IN_INJECTION;
    initialize();
    *sim_place() = SIM_IN_PROGRAM;
}

static void tear_down(void) {
    if (state != CUDA_SUCCESS)
        return;
    driver_lock();
    books_write_truth();
    contexts_destroy_all();
    state = CUDA_ERROR_DEINITIALIZED;
    driver_end();
}

static void disown_in_child(void) {
    state = CUDA_ERROR_NOT_INITIALIZED;
}

// Exit handlers run last first, so the order here decides whether the tool's sees live contexts.
static void start(void) {
    if (!sim_has_quirk(QUIRK_EARLY_TEARDOWN))
        atexit(tear_down);
    inject();
    if (sim_has_quirk(QUIRK_EARLY_TEARDOWN))
        atexit(tear_down);
    pthread_atfork(NULL, NULL, disown_in_child);
    state = CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (*sim_place() == SIM_IN_PROGRAM)
        pthread_once(&once, start);
    return UNTRACED(flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
}

CUresult cuDriverGetVersion(int *version) {
    return ANSWER(version, CUDA_VERSION);
}

static bool is_simulated(const char *function) {
    extern const char __start_unsupported[], __stop_unsupported[];
    return function && (function < __start_unsupported || function >= __stop_unsupported);
}

// Gives the newest spelling that is simulated, whatever version is asked for.
CUresult cuGetProcAddress_v2(const char *symbol, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status) {
    static const char *const SUFFIXES[] = {"_v4", "_v3", "_v2", ""};
    void *self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    *function = NULL;
    for (size_t i = 0; i < COUNT_OF(SUFFIXES) && !is_simulated(*function); i++) {
        char name[128];
        snprintf(name, sizeof name, "%s%s", symbol, SUFFIXES[i]);
        *function = dlsym(self, name) ?: *function;
    }
    dlclose(self);
    if (status)
        *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}
