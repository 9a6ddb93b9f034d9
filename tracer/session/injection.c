// The entry point through which the CUDA driver starts the tracer.
#include <errno.h>
#include <pthread.h>

#include "tracer/core/hooks.h"
#include "tracer/core/worker.h"
#include "tracer/session/session.h"
#include "tracer/sources/cuda/callbacks.h"
#include "tracer/sources/cuda/nvtx/nvtx.h"

static void start(void) {
    if (!session_start())
        return;
    nvtx_invite();
    hooks_attach();
    // CUPTI starts a thread.
    sigset_t before = block_signals();
    callbacks_start();
    restore_signals(&before);
    // Again, now that CUPTI has registered its own handlers.
    session_end_at_exit();
}

// Called inside the first cuInit, so no CUDA call may be made from here.
__attribute__((visibility("default"))) int InitializeInjection(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int error = errno;
    pthread_once(&once, start);
    errno = error;
    return 1;
}
