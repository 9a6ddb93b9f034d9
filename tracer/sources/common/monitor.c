#include "tracer/sources/common/monitor.h"

#include <stdatomic.h>

#include "schema/tables.h"
#include "tracer/core/recorder.h"
#include "tracer/core/worker.h"

// NVML can be slow to start, but so is the context that is waiting to be made.
#define MEET_TIMEOUT_MS 1000

static struct worker worker;
static _Atomic bool wants_sample;
static _Atomic uint64_t met;

bool monitor_rest(unsigned milliseconds) {
    return worker_rest(&worker, milliseconds);
}

bool monitor_take_wake(void) {
    return atomic_exchange(&wants_sample, false);
}

bool monitor_has_met(uint32_t device) {
    return met & 1ULL << device;
}

void monitor_set_met(uint32_t device) {
    met |= 1ULL << device;
}

void monitor_start(void (*run)(void)) {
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
