#include "analyzer/cli/machine/trial.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "schema/basics.h"
#include "schema/variables.h"

// With no persistence daemon, a node of many GPUs can take this long to start.
#define LONGEST_SECONDS 60
#define NO_DEVICE 100 // CUDA_ERROR_NO_DEVICE

// The analyzer is built with no CUDA headers. These have not changed since CUDA 7.
struct driver {
    int (*cuDriverGetVersion)(int *version);
    int (*cuGetErrorString)(int result, const char **text);
    int (*cuInit)(unsigned flags);
    int (*cuDeviceGetCount)(int *count);
    int (*cuDevicePrimaryCtxRetain)(void **context, int device);
    int (*cuCtxSetCurrent)(void *context);
    int (*cuMemAlloc_v2)(uint64_t *address, size_t bytes);
};

static bool bind_driver(struct driver *cuda) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
#define BIND(name) (cuda->name = dlsym(library, #name))
    return library && BIND(cuDriverGetVersion) && BIND(cuGetErrorString) && BIND(cuInit) &&
           BIND(cuDeviceGetCount) && BIND(cuDevicePrimaryCtxRetain) && BIND(cuCtxSetCurrent) &&
           BIND(cuMemAlloc_v2);
#undef BIND
}

static void use_gpu(struct trial_result *result, bool allocates) {
    struct driver cuda;
    if (!bind_driver(&cuda)) {
        snprintf(result->cause, sizeof result->cause, "%s", dlerror());
        return;
    }
    result->stage = TRIAL_NO_DEVICE;
    cuda.cuDriverGetVersion(&result->driver_version);
    int failure = cuda.cuInit(0) ?: cuda.cuDeviceGetCount(&result->devices) ?: result->devices ? 0 : NO_DEVICE;
    result->stage += !failure;
    void *context;
    if (!failure && allocates) {
        failure = cuda.cuDevicePrimaryCtxRetain(&context, 0)
                      ?: cuda.cuCtxSetCurrent(context) ?: cuda.cuMemAlloc_v2(&(uint64_t){0}, MIB);
        result->stage += !failure;
    }
    const char *text = NULL;
    cuda.cuGetErrorString(failure, &text);
    snprintf(result->cause, sizeof result->cause, "%s", text ?: "an unknown error");
}

struct trial_result trial_run(char *const *variables) {
    struct trial_result result = {.cause = "the driver crashed, or did not answer"};
    struct trial_result *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return result;
    *shared = result;
    fflush(NULL);
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (!child) {
        alarm(LONGEST_SECONDS);
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        unsetenv(VARIABLE_CUDA_INJECTION);
        unsetenv(VARIABLE_LIST);
        for (char *const *variable = variables; variable && *variable; variable++)
            putenv(*variable);
        use_gpu(shared, variables);
        exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    result = *shared;
    munmap(shared, sizeof *shared);
    return result;
}
