#include "tracer/sources/cuda/nvml/readings.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "schema/clock.h"
#include "schema/tables.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/cuda/nvml/nvml.h"

// The job's threads spend this long on readings, and a share of the run. Most come at its start.
#define FREE_NS (500 * NS_PER_MS)
#define RUN_SHARE 200
#define LOCK_TIMEOUT_MS 50
// A failure's reading matters most, so those have this much more, and wait longer for a slow
// sample.
#define FREE_FAILURE_NS (3 * NS_PER_SECOND)
#define FAILURE_LOCK_TIMEOUT_MS 500

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t spent_ns;
static _Atomic bool is_stale; // the job's calls spoiled the last sample
static _Atomic int open_counts[CHARGE_LIMIT];
static _Atomic enum charge put_off;
static _Atomic uint64_t holds;
static _Atomic uint64_t releases;
static _Thread_local uint64_t own_holds;
// Of the readings that each device has missed since its last, a bit for each charge.
static _Atomic unsigned missed[TRACE_MAX_DEVICES];

// The rest is under the lock.
static struct nvml_reading reading;
static uint64_t own_pid;
static struct {
    uint32_t device; // plus 1
    struct nvml_reading reading;
} before_context;

static const struct nvml_process *find_process(const struct nvml_reading *in, uint64_t pid) {
    for (uint32_t i = 0; i < in->process_count; i++)
        if (in->processes[i].pid == pid)
            return &in->processes[i];
    return NULL;
}

// In a container NVML gives the host's pids. Ours is then the one that came with our context.
static void find_own_pid(uint32_t device, enum charge charge) {
    const struct nvml_reading *before =
        before_context.device == device + 1 ? &before_context.reading : NULL;
    uint64_t pid = (uint64_t)getpid();
    if (!find_process(&reading, pid) || (before && find_process(before, pid))) {
        unsigned newcomers = 0;
        for (uint32_t i = 0; before && charge == CHARGE_CONTEXT && i < reading.process_count; i++) {
            if (!find_process(before, reading.processes[i].pid)) {
                pid = reading.processes[i].pid;
                newcomers++;
            }
        }
        if (newcomers != 1)
            return;
    }
    own_pid = pid;
    record_run_number(RUN_NVML_PID, pid);
}

static uint64_t own_bytes(uint32_t device, enum charge charge) {
    bool is_before_context =
        open_counts[CHARGE_CONTEXT] && !before_context.device && charge == CHARGE_UNEXPLAINED;
    if (!own_pid && is_before_context)
        before_context = (typeof(before_context)){device + 1, reading};
    else if (!own_pid)
        find_own_pid(device, charge);
    const struct nvml_process *own = own_pid ? find_process(&reading, own_pid) : NULL;
    return own ? own->bytes : BYTES_UNKNOWN;
}

static void record_samples(uint32_t device) {
    record_event(&(struct event){.kind = EVENT_DEVICE_SAMPLE,
                                 .device = device,
                                 .bytes = reading.used_bytes,
                                 .reserved_bytes = reading.driver_bytes,
                                 .free_bytes = reading.free_bytes});
    for (uint32_t i = 0; i < reading.process_count; i++)
        record_event(&(struct event){.kind = EVENT_PROCESS_SAMPLE,
                                     .device = device,
                                     .pid = reading.processes[i].pid,
                                     .bytes = reading.processes[i].bytes});
}

static void record_reading(uint32_t device, enum charge charge) {
    struct event event = {.kind = EVENT_READING,
                          .device = device,
                          .charge = charge,
                          .bytes = reading.used_bytes,
                          .own_bytes = own_bytes(device, charge),
                          .reserved_bytes = reading.driver_bytes,
                          .free_bytes = reading.free_bytes};
    // A change that may be either of two things is put down to neither.
    if (charge != CHARGE_LATER &&
        atomic_exchange(&missed[device], 0) & ~(1U << charge | 1U << CHARGE_LATER))
        event.charge = CHARGE_UNEXPLAINED;
    record_event(&event);
}

// The last that is open on any thread, since each kind of call can happen inside those before it.
static enum charge open_charge(void) {
    enum charge charge = CHARGE_MODULES;
    while (charge != CHARGE_UNEXPLAINED && !open_counts[charge])
        charge--;
    return charge;
}

static void read_device(uint32_t device, enum charge charge, bool is_sample) {
    uint64_t released = releases;
    if (!nvml_read(device, &reading))
        return;
    bool is_calm = holds == released + own_holds;
    if (is_sample)
        record_samples(device);
    is_stale = !is_calm;
    if (is_calm && !(is_sample && open_charge()))
        record_reading(device, charge);
    else
        missed[device] |= 1U << charge;
}

static bool take_lock(unsigned timeout_ms) {
    uint64_t deadline = clock_read(CLOCK_REALTIME) + timeout_ms * NS_PER_MS;
    return pthread_mutex_timedlock(&lock, &(struct timespec){(time_t)(deadline / NS_PER_SECOND),
                                                             (long)(deadline % NS_PER_SECOND)}) ==
           0;
}

// With no time-out, the reading is only noted as missed.
static void read_devices(enum charge charge, bool is_sample, unsigned timeout_ms) {
    bool is_locked = timeout_ms && take_lock(timeout_ms);
    for (uint64_t left = recorder_devices(); left; left &= left - 1) {
        uint32_t device = (uint32_t)__builtin_ctzll(left);
        if (is_locked)
            read_device(device, charge, is_sample);
        else
            missed[device] |= 1U << charge;
    }
    if (is_locked)
        pthread_mutex_unlock(&lock);
}

static bool has_time(uint64_t spent, uint64_t free_ns) {
    return spent < free_ns + recorder_time(clock_now()) / RUN_SHARE;
}

static void take(enum charge charge, _Atomic uint64_t *spent, uint64_t free_ns,
                 unsigned timeout_ms) {
    static _Atomic bool is_noted;
    if (!recorder_is_on())
        return;
    if (charge == CHARGE_UNEXPLAINED || charge == CHARGE_LATER)
        charge = atomic_exchange(&put_off, CHARGE_UNEXPLAINED) ?: charge;
    int error = errno;
    uint64_t start_ns = clock_now();
    bool may_read = has_time(*spent, free_ns);
    if (!may_read && !atomic_exchange(&is_noted, true))
        record_notice("NVML is slow here, so it was not read around every call. Some of what "
                      "modules, libraries and graphs took is on the ledger's unexplained line, and "
                      "the card's use at the peak may be out of date");
    read_devices(charge, false, may_read ? timeout_ms : 0);
    *spent += clock_now() - start_ns;
    errno = error;
}

void readings_take(enum charge charge) {
    take(charge, &spent_ns, FREE_NS, LOCK_TIMEOUT_MS);
}

void readings_take_last(void) {
    static _Atomic uint64_t spent_on_failures_ns;
    take(CHARGE_LATER, &spent_on_failures_ns, FREE_FAILURE_NS, FAILURE_LOCK_TIMEOUT_MS);
}

void readings_put_off(enum charge charge) {
    if (put_off != charge)
        readings_take(open_charge());
    put_off = charge;
}

void readings_open(enum charge charge) {
    enum charge outer = open_charge();
    open_counts[charge]++;
    readings_take(outer);
}

void readings_close(enum charge charge) {
    readings_take(charge);
    open_counts[charge]--;
}

void readings_hold(void) {
    own_holds++;
    holds++;
}

// Callbacks may be switched on in the middle of a call.
void readings_release(void) {
    if (!own_holds)
        return;
    // With a slow NVML and a busy job no sample is ever calm, and only the job's thread can tell
    // when a reading would be.
    if (is_stale && has_time(spent_ns, FREE_NS) && atomic_exchange(&is_stale, false))
        take(CHARGE_LATER, &spent_ns, FREE_NS, LOCK_TIMEOUT_MS);
    own_holds--;
    releases++;
}

void readings_sample(void) {
    read_devices(CHARGE_LATER, true, LOCK_TIMEOUT_MS);
}
