#include "tracer/session.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "tracer/monitor.h"
#include "tracer/python/helper.h"
#include "tracer/recorder.h"
#include "tracer/run_info.h"
#include "tracer/settings.h"
#include "tracer/stacks/python.h"
#include "tracer/warn.h"
#include "tracer/writer.h"

static _Atomic bool is_over;

// A child has our memory but not our threads, and the file is its parent's.
static void step_aside_in_child(void) {
    is_over = true;
    recorder_stop();
}

// cuptiFinalize is never called: before CUDA 12.6 it crashes programs that use graphs.
static void finish(void) {
    if (atomic_exchange(&is_over, true))
        return;
    record_event(&(struct event){.kind = EVENT_TEARDOWN});
    monitor_stop();
    recorder_stop();
    writer_stop();
    warn_flush();
}

void session_end_at_exit(void) {
    atexit(finish);
}

static void start(void) {
    warn_init();
    if (recorder_start())
        settings_read();
    if (!recorder_is_on() || !writer_start()) {
        recorder_stop();
        warn("no memory or no thread to be had, so nothing is recorded");
        return;
    }
    pthread_atfork(NULL, NULL, step_aside_in_child);
    run_info_record();
    python_init();
    helper_invite();
    monitor_start();
    session_end_at_exit();
}

bool session_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return recorder_is_on();
}
