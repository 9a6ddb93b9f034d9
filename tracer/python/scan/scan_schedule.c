#include "tracer/python/scan/scan_schedule.h"

#include <errno.h>
#include <stdatomic.h>

#include "schema/clock.h"
#include "schema/tables.h"
#include "tracer/core/recorder.h"
#include "tracer/core/settings.h"
#include "tracer/core/worker.h"
#include "tracer/python/helper.h"
#include "tracer/python/scan/scan.h"
#include "tracer/python/scan/scan_clock.h"
#include "tracer/stacks/python.h"

// Each interval is this part of the run so far, so the last scan sees most of a steady leak.
#define INTERVAL_PART 4
#define SHORTEST_INTERVAL 16
// All scans but the last take no more than this, and a share of the run.
#define FREE_NS (2 * NS_PER_SECOND)
#define RUN_SHARE 200
// The whole heap is walked when this many blocks are out of the variables' reach; after that, each
// time that there are half as many again.
#define FIRST_UNREACHED 16
// The main thread has this long to run a scan between two bytecodes, before our own thread does.
#define MAIN_THREAD_MS 5
#define IDLE_MS 60000

static struct worker worker;
static _Atomic bool is_enabled;
static _Atomic bool is_asked;
static _Atomic bool is_pending;
static _Atomic bool is_demanded;

// Threads may lose each other's updates of these, which at worst moves a scan.
#define GET(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define SET(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)
static _Atomic int64_t level;
static _Atomic int64_t blocks;
static _Atomic int64_t many_blocks;
static _Atomic int64_t lowest;
static _Atomic int64_t lowest_before;
static _Atomic uint64_t changes;
static _Atomic uint64_t interval_end;

// With the GIL.
static void scan(bool is_thorough, bool has_holders) {
    static uint64_t spent_ns;
    static int64_t unreached = FIRST_UNREACHED;
    uint64_t start_ns = scan_clock();
    bool is_forced = tracer_settings.scan_every_ms;
    if (!is_enabled || !recorder_is_on() || !(recorder_devices() || GET(changes)) ||
        !python_is_present() || python_is_finalizing() ||
        (!is_thorough && !is_forced && spent_ns > FREE_NS + recorder_time(clock_now()) / RUN_SHARE))
        return;
    int error = errno;
    int64_t live = GET(blocks);
    int64_t expected = is_forced ? INT64_MAX : is_thorough ? live : live - unreached + 1;
    int64_t held = scan_run((struct scan_request){has_holders, expected});
    if (held < expected)
        unreached = MAX(unreached, (live - held) * 3 / 2);
    spent_ns += scan_clock() - start_ns;
    errno = error;
}

static void scan_if_asked(void) {
    if (!atomic_exchange(&is_asked, false))
        return;
    bool was_demanded = is_demanded;
    scan(was_demanded, was_demanded || tracer_settings.has_holders);
    if (was_demanded)
        is_demanded = false;
}

static int on_main_thread(void *unused) {
    (void)unused;
    is_pending = false;
    scan_if_asked();
    return 0;
}

void scan_schedule_ask(void) {
    if (!is_enabled || !worker.is_started || atomic_exchange(&is_asked, true))
        return;
    if (!atomic_exchange(&is_pending, true) && !helper_call_soon(on_main_thread))
        is_pending = false;
    worker_wake(&worker);
}

bool scan_schedule_demand(void) {
    bool can_scan = is_enabled && worker.is_started;
    is_demanded = can_scan;
    scan_schedule_ask();
    return can_scan;
}

bool scan_schedule_is_demanded(void) {
    return is_demanded;
}

// For a main thread that waits, in join(), an event loop or a backward pass.
static void run(void) {
    unsigned forced_ms = tracer_settings.scan_every_ms;
    while (worker_rest(&worker, forced_ms ?: IDLE_MS)) {
        if (forced_ms && !is_asked) {
            scan_schedule_ask();
        } else if (is_asked) {
            nanosleep(&(struct timespec){.tv_nsec = (forced_ms ? 1 : MAIN_THREAD_MS) * NS_PER_MS},
                      NULL);
            if (is_asked)
                helper_call_with_gil(scan_if_asked);
        }
    }
}

void scan_schedule_start(void) {
    if (tracer_settings.has_holders)
        record_run_value(RUN_HOLDERS, "1");
    if (python_is_present() && !worker_start(&worker, "vramtrace-scan", run))
        record_trouble("cannot start a thread, so layers and holders are named only at the exit");
}

void scan_schedule_enable(void) {
    is_enabled = true;
}

void scan_schedule_follow(int64_t change) {
    int64_t now = GET(level) + change;
    uint64_t count = GET(changes) + 1;
    SET(level, now);
    SET(blocks, GET(blocks) + (change > 0 ? 1 : -1));
    SET(changes, count);
    if (now < GET(lowest))
        SET(lowest, now);
    // A leak that starts late may be over before a whole interval has seen it.
    if (GET(blocks) >= GET(many_blocks)) {
        SET(many_blocks, GET(blocks) + MAX(GET(blocks) / INTERVAL_PART, SHORTEST_INTERVAL));
        scan_schedule_ask();
    }
    if (count >= GET(interval_end)) {
        if (GET(lowest) > GET(lowest_before))
            scan_schedule_ask();
        SET(lowest_before, GET(lowest));
        SET(lowest, now);
        SET(interval_end, count + MAX(count / INTERVAL_PART, SHORTEST_INTERVAL));
    }
}

void scan_schedule_run_last(void) {
    is_asked = false;
    scan(true, tracer_settings.has_holders);
}
