#include "tracer/session/polling.h"

#include "schema/clock.h"
#include "schema/tables.h"
#include "tracer/core/hooks.h"
#include "tracer/core/recorder.h"
#include "tracer/core/warn.h"
#include "tracer/core/worker.h"
#include "tracer/python/helper.h"
#include "tracer/session/inspection.h"
#include "tracer/sources/common/monitor.h"
#include "tracer/sources/common/pools.h"
#include "tracer/sources/cuda/callbacks.h"
#include "tracer/sources/cuda/cupti/activity.h"
#include "tracer/sources/cuda/nvml/devices.h"
#include "tracer/sources/cuda/nvml/nvml.h"
#include "tracer/sources/cuda/nvml/readings.h"

#define POLL_FOR_DEVICES_EVERY_MS 10
#define TICK_EVERY_MS 50
#define SAMPLE_EVERY_MS 250
#define FLUSH_EVERY_MS 500

// A device is in use only once cuInit has returned, so from then on the driver may be asked.
static void meet_new_devices(void) {
    for (uint32_t device = 0; device < TRACE_MAX_DEVICES; device++) {
        if (!(recorder_devices() & 1ULL << device) || monitor_has_met(device))
            continue;
        char uuid[DEVICE_UUID_BYTES];
        if (devices_describe(device, uuid))
            nvml_watch(device, uuid);
        callbacks_check(true);
        monitor_set_met(device);
    }
}

static void sample(void) {
    pools_report_trouble();
    meet_new_devices();
    readings_sample();
}

void polling_run(void) {
    uint64_t next_tick_ns = 0;
    uint64_t next_sample_ns = 0;
    uint64_t next_flush_ns = 0;
    uint64_t devices = 0;
    do {
        warn_flush();
        hooks_attach();
        inspection_poll();
        bool has_new_device = devices != recorder_devices();
        devices = recorder_devices();
        if (monitor_take_wake() || has_new_device || is_due(&next_sample_ns, SAMPLE_EVERY_MS))
            sample();
        if (is_due(&next_tick_ns, TICK_EVERY_MS))
            helper_tick();
        if (devices)
            callbacks_check(true);
        if (devices && is_due(&next_flush_ns, FLUSH_EVERY_MS))
            activity_flush(false);
    } while (monitor_rest(devices ? TICK_EVERY_MS : POLL_FOR_DEVICES_EVERY_MS));
    sample();
    if (devices)
        callbacks_check(false);
    activity_flush(true);
}
