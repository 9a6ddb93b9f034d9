#include "tracer/session/session.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "tracer/core/recorder.h"
#include "tracer/core/settings.h"
#include "tracer/core/warn.h"
#include "tracer/core/writer/writer.h"
#include "tracer/python/helper.h"
#include "tracer/python/scan/scan_schedule.h"
#include "tracer/session/polling.h"
#include "tracer/session/run_info.h"
#include "tracer/sources/common/monitor.h"
#include "tracer/sources/cuda/nvml/readings.h"
#include "tracer/stacks/catalog.h"
#include "tracer/stacks/python.h"

// How long an exit waits for the disk. It waits half as long for the driver.
#define EXIT_TIMEOUT_MS 10000
// _exit may come from a signal's handler, while its thread holds a lock that ours need.
#define QUICK_EXIT_TIMEOUT_MS 2000

static _Atomic bool is_over;
static pid_t own_pid;

// A child has our memory but not our threads, and the file is its parent's.
static void step_aside_in_child(void) {
    is_over = true;
    recorder_stop();
}

// cuptiFinalize is never called: before CUDA 12.6 it crashes programs that use graphs.
static void finish(unsigned timeout_ms) {
    if (atomic_exchange(&is_over, true))
        return;
    record_event(&(struct event){.kind = EVENT_TEARDOWN});
    monitor_stop(timeout_ms / 2);
    recorder_stop();
    writer_stop(timeout_ms);
    warn_flush();
}

static void finish_at_exit(void) {
    if (!is_over)
        readings_take_last();
    finish(EXIT_TIMEOUT_MS);
}

void session_end_at_exit(void) {
    atexit(finish_at_exit);
}

bool session_is_this_process(void) {
    return getpid() == own_pid;
}

void session_end_quickly(void) {
    if (session_is_this_process())
        finish(QUICK_EXIT_TIMEOUT_MS);
}

static void start(void) {
    own_pid = getpid();
    warn_init();
    if (recorder_start())
        settings_read();
    if (!recorder_is_on() || !writer_start(&CATALOG)) {
        recorder_stop();
        warn("no memory or no thread to be had, so nothing is recorded");
        return;
    }
    pthread_atfork(NULL, NULL, step_aside_in_child);
    run_info_record();
    python_init();
    helper_invite();
    scan_schedule_start();
    monitor_start(polling_run);
    session_end_at_exit();
}

bool session_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return recorder_is_on();
}
