#include "tracer/monitor.h"

#include "schema/tables.h"
#include "tracer/clock.h"
#include "tracer/recorder.h"
#include "tracer/sources/activity.h"
#include "tracer/sources/devices.h"
#include "tracer/sources/nvml.h"
#include "tracer/sources/torch_pool.h"
#include "tracer/worker.h"

#define LOOK_FOR_DEVICES_EVERY_MS 10
#define SAMPLE_EVERY_MS 250
#define FLUSH_EVERY_MS 500
#define STOP_TIMEOUT_MS 5000

static struct worker worker;

// A device is in use only once cuInit has returned, so from then on the driver may be asked.
static void meet_new_devices(void) {
    static uint64_t met;
    for (uint32_t device = 0; device < TRACE_MAX_DEVICES; device++) {
        if (!(recorder_devices() & ~met & 1ULL << device))
            continue;
        met |= 1ULL << device;
        char uuid[DEVICE_UUID_BYTES];
        if (devices_describe(device, uuid))
            nvml_watch(device, uuid);
    }
}

static void run(void) {
    uint64_t next_flush_ns = 0;
    do {
        torch_pool_attach();
        meet_new_devices();
        nvml_sample();
        if (recorder_devices() && clock_now() >= next_flush_ns) {
            activity_flush(false);
            next_flush_ns = clock_now() + FLUSH_EVERY_MS * NS_PER_MS;
        }
    } while (
        worker_rest(&worker, recorder_devices() ? SAMPLE_EVERY_MS : LOOK_FOR_DEVICES_EVERY_MS));
    meet_new_devices();
    nvml_sample();
    activity_flush(true);
}

void monitor_start(void) {
    if (!worker_start(&worker, "vramtrace-watch", run))
        record_trouble("cannot start a thread, so there are no samples of the devices");
}

void monitor_stop(void) {
    if (!worker_stop(&worker, STOP_TIMEOUT_MS))
        record_trouble("the driver is not answering, so the last kernel times are missing");
}

void monitor_wake(void) {
    worker_wake(&worker);
}
