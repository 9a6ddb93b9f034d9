// The door through which the CUDA driver starts the tracer.
#include <errno.h>
#include <pthread.h>

#include "tracer/session.h"
#include "tracer/sources/callbacks.h"
#include "tracer/sources/doors.h"
#include "tracer/sources/nvtx.h"
#include "tracer/worker.h"

static void start(void) {
    if (!session_start())
        return;
    nvtx_invite();
    doors_open();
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
