// The door through which the CUDA driver starts the tracer, and the tracer's end.
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "tracer/monitor.h"
#include "tracer/recorder.h"
#include "tracer/run_info.h"
#include "tracer/sources/callbacks.h"
#include "tracer/sources/nvtx.h"
#include "tracer/sources/torch_pool.h"
#include "tracer/stacks/python.h"
#include "tracer/warn.h"
#include "tracer/writer.h"

static bool is_forked_child;

// A child has our memory but not our threads, and the file is its parent's.
static void step_aside_in_child(void) {
    is_forked_child = true;
    recorder_stop();
}

// cuptiFinalize is never called: before CUDA 12.6 it crashes programs that use graphs.
static void finish(void) {
    if (is_forked_child)
        return;
    record_event(&(struct event){.kind = EVENT_TEARDOWN});
    monitor_stop();
    recorder_stop();
    writer_stop();
}

static void start(void) {
    if (!recorder_start() || !writer_start()) {
        recorder_stop();
        warn("no memory or no thread to be had, so nothing is recorded");
        return;
    }
    pthread_atfork(NULL, NULL, step_aside_in_child);
    run_info_record();
    python_init();
    nvtx_invite();
    torch_pool_attach();
    callbacks_start();
    monitor_start();
    // After CUPTI has registered its own handlers, so that ours runs before them.
    atexit(finish);
}

// Called inside the first cuInit, so no CUDA call may be made from here.
__attribute__((visibility("default"))) int InitializeInjection(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int error = errno;
    pthread_once(&once, start);
    errno = error;
    return 1;
}
