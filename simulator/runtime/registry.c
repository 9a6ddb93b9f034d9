// The kernels that nvcc's start-up code registers, and their loading on first use.
#include <pthread.h>
#include <stb/stb_ds.h>

#include "simulator/runtime/runtime.h"

struct binary {
    const void *image;
    CUlibrary library;
};

struct registration {
    const void *key; // the host stub
    struct binary *binary;
    const char *name;
    CUkernel kernel;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct registration *registrations;

void **__cudaRegisterFatBinary(void *image) {
    struct binary *binary = sim_zeroed(sizeof *binary);
    binary->image = image;
    return (void **)binary;
}

// The binary stays: its stubs are still in the table, and are overwritten if the code comes back.
void __cudaUnregisterFatBinary(void **binary) {}

void __cudaRegisterFunction(void **binary, const char *stub, char *device_function,
                            const char *name) {
    pthread_mutex_lock(&lock);
    hmputs(registrations, ((struct registration){stub, (struct binary *)binary, name, NULL}));
    pthread_mutex_unlock(&lock);
}

void __cudaRegisterVar(void **binary) {}

void __cudaRegisterManagedVar(void **binary, void **address, char *device_address, const char *name,
                              int is_extern, size_t bytes) {
    *address = sim_zeroed(bytes);
}

char __cudaInitModule(void **binary) {
    return 1;
}

static CUresult load(struct registration *registration) {
    struct binary *binary = registration->binary;
    if (!binary->library) {
        CUresult result =
            cuLibraryLoadData(&binary->library, binary->image, NULL, NULL, 0, NULL, NULL, 0);
        if (result != CUDA_SUCCESS)
            return result;
    }
    return cuLibraryGetKernel(&registration->kernel, binary->library, registration->name);
}

CUresult registry_find_kernel(CUkernel *kernel, const void *stub) {
    pthread_mutex_lock(&lock);
    struct registration *registration = hmgetp_null(registrations, stub);
    CUresult result = registration && !registration->kernel ? load(registration) : CUDA_SUCCESS;
    *kernel = registration ? registration->kernel : (CUkernel)stub;
    pthread_mutex_unlock(&lock);
    return result;
}
