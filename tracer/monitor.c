#include "tracer/monitor.h"

#include <stdatomic.h>

#include "schema/clock.h"
#include "schema/tables.h"
#include "tracer/python/helper.h"
#include "tracer/recorder.h"
#include "tracer/sources/activity.h"
#include "tracer/sources/callbacks.h"
#include "tracer/sources/devices.h"
#include "tracer/sources/doors.h"
#include "tracer/sources/nvml.h"
#include "tracer/sources/readings.h"
#include "tracer/warn.h"
#include "tracer/worker.h"

#define LOOK_FOR_DEVICES_EVERY_MS 10
#define TICK_EVERY_MS 50
#define SAMPLE_EVERY_MS 250
#define FLUSH_EVERY_MS 500
// NVML can be slow to start, but so is the context that is waiting to be made.
#define MEET_TIMEOUT_MS 1000

static struct worker worker;
static _Atomic bool wants_sample;
static _Atomic uint64_t met;

// A device is in use only once cuInit has returned, so from then on the driver may be asked.
static void meet_new_devices(void) {
    for (uint32_t device = 0; device < TRACE_MAX_DEVICES; device++) {
        if (!(recorder_devices() & ~met & 1ULL << device))
            continue;
        char uuid[DEVICE_UUID_BYTES];
        if (devices_describe(device, uuid))
            nvml_watch(device, uuid);
        callbacks_check(true);
        met |= 1ULL << device;
    }
}

static void sample(void) {
    meet_new_devices();
    readings_sample();
}

static void run(void) {
    uint64_t next_tick_ns = 0;
    uint64_t next_sample_ns = 0;
    uint64_t next_flush_ns = 0;
    uint64_t devices = 0;
    do {
        warn_flush();
        doors_open();
        bool has_new_device = devices != recorder_devices();
        devices = recorder_devices();
        if (atomic_exchange(&wants_sample, false) || has_new_device ||
            is_due(&next_sample_ns, SAMPLE_EVERY_MS))
            sample();
        if (is_due(&next_tick_ns, TICK_EVERY_MS))
            helper_tick();
        if (devices)
            callbacks_check(true);
        if (devices && is_due(&next_flush_ns, FLUSH_EVERY_MS))
            activity_flush(false);
    } while (worker_rest(&worker, devices ? TICK_EVERY_MS : LOOK_FOR_DEVICES_EVERY_MS));
    sample();
    if (devices)
        callbacks_check(false);
    activity_flush(true);
}

void monitor_start(void) {
    if (!worker_start(&worker, "vramtrace-watch", run))
        record_trouble("cannot start a thread, so there are no samples of the devices");
}

void monitor_stop(unsigned timeout_ms) {
    if (!worker_stop(&worker, timeout_ms))
        record_trouble("the driver is not answering, so the last kernel times are missing");
}

static bool is_met(const void *device) {
    return met & 1ULL << *(const uint32_t *)device || !worker.is_started || worker.is_done;
}

void monitor_meet(uint32_t device) {
    if (device >= TRACE_MAX_DEVICES || recorder_devices() & 1ULL << device)
        return;
    recorder_note_device(device);
    worker_wake(&worker);
    if (!wait_until(is_met, &device, MEET_TIMEOUT_MS))
        record_notice("NVML took over a second to start, so the ledger's line for the context also "
                      "has whatever else the driver took in that time, or is missing");
}

void monitor_wake(void) {
    if (!atomic_exchange(&wants_sample, true))
        worker_wake(&worker);
}
