// XLA and TensorFlow open NVIDIA's libraries themselves, and look each function up in the one that
// they opened. That passes a preloaded library by, so dlsym is answered here.
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "simulator/math/guard.h"

#if defined(__aarch64__)
#define OLDEST_GLIBC "GLIBC_2.17"
#else
#define OLDEST_GLIBC "GLIBC_2.2.5"
#endif

static void *(*real_dlsym)(void *handle, const char *name);

static void *simulated(const char *name) {
    void *first = real_dlsym(RTLD_DEFAULT, name);
    Dl_info home;
    dlerror();
    return first && dladdr(first, &home) && strstr(home.dli_fname, ".sim.so") ? first : NULL;
}

// A wheel's own copy of the runtime has another soname, so it is loaded beside ours.
static void *simulated_runtime(const char *name, const void *real) {
    Dl_info home;
    const char *file = dladdr(real, &home) ? strstr(home.dli_fname, "/libcudart") : NULL;
    const char *major = file ? strstr(file, ".so.") : NULL;
    char version[32];
    snprintf(version, sizeof version, "libcudart%.6s", major ?: "");
    void *ours = major ? dlvsym(RTLD_DEFAULT, name, version) : NULL;
    dlerror();
    return ours;
}

// The real one goes by its return address for RTLD_NEXT, so it must be reached by a tail call.
// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes)
__attribute__((optimize("O2"))) void *dlsym(void *restrict handle, const char *restrict name) {
    if (!real_dlsym)
        real_dlsym = dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC);
    bool is_nvidias = handle != RTLD_NEXT && handle != RTLD_DEFAULT &&
                      ((name[0] == 'c' && name[1] == 'u') || strncmp(name, "nccl", 4) == 0);
    void *real = is_nvidias ? real_dlsym(handle, name) : NULL;
    if (real)
        return simulated(name) ?: simulated_runtime(name, real) ?: sim_guarded(name, real);
    return real_dlsym(handle, name);
}
