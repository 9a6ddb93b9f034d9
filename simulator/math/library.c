#include "simulator/math/library.h"

#include <pthread.h>
#include <stb/stb_ds.h>
#include <stdio.h>

#include "simulator/driver/image.h"

struct arguments {
    uint32_t sizes[4];
    const void *pointers[LIBRARY_MAX_POINTERS];
};

static CUresult find_kernel(const char *name, CUkernel *kernel) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct {
        const char *key;
        CUkernel value;
    } * kernels;
    pthread_mutex_lock(&lock);
    CUresult result = CUDA_SUCCESS;
    if (!(*kernel = shget(kernels, name))) {
        char ptx[512];
        snprintf(ptx, sizeof ptx, ".version 7.0 .entry %s(.param .align 8 .b8 p[%zu]) {ret;}", name,
                 sizeof(struct arguments));
        // The real libraries come compiled.
        AUTO_FREE uint8_t *cubin = ptx_to_cubin(ptx).bytes;
        CUlibrary library;
        result = cuLibraryLoadData(&library, cubin, NULL, NULL, 0, NULL, NULL, 0)
                     ?: cuLibraryGetKernel(kernel, library, name);
        shput(kernels, name, *kernel);
    }
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult library_launch(const char *name, CUstream stream,
                        const void *const pointers[LIBRARY_MAX_POINTERS]) {
    struct arguments arguments = {.sizes = {1, 2, 3, 4}};
    memcpy(arguments.pointers, pointers, sizeof arguments.pointers);
    size_t size = sizeof arguments;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    CUkernel kernel;
    CUresult result = sim_ensure_context() ?: find_kernel(name, &kernel);
    return result ?: cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 32, 1, 1, 0, stream, NULL, extra);
}
