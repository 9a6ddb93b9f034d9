#include "tracer/core/writer/writer.h"

#include <string.h>

#include "schema/clock.h"
#include "schema/variables.h"
#include "tracer/core/host_memory.h"
#include "tracer/core/recorder.h"
#include "tracer/core/settings.h"
#include "tracer/core/warn.h"
#include "tracer/core/worker.h"
#include "tracer/core/writer/budget.h"
#include "tracer/core/writer/descriptors.h"
#include "tracer/core/writer/inspection_page.h"
#include "tracer/core/writer/output.h"

#define DRAIN_EVERY_MS 20
// With the drain's own delay, under the one second that a killed job may lose.
#define COMMIT_EVERY_MS 800
#define HOST_SAMPLE_EVERY_MS 250
// After failed allocations, the job's threads wait this long in all, and a share of the run. So a
// job that is about to die waits for its first commit however slow that is, and neither a stalled
// disk nor a job that probes for the largest block can hold it up for long.
#define FREE_WAIT_NS (3 * NS_PER_SECOND)
#define WAIT_SHARE 20
// A fold can take only whole chunks.
#define LEAST_CHUNKS_IN_BUDGET 8

static struct worker worker;
static const struct catalog *catalog;
static _Atomic uint64_t commits_asked;
static _Atomic uint64_t commits_answered;
static _Atomic uint64_t waited_ns;

// A step repeats the one before in all but its times, which would be most of the file. So the
// frequent events' are cut to a thousandth of the run so far, or to a millisecond if that is finer.
static uint64_t coarse_time(uint64_t time_ns) {
    uint64_t unit = 1ULL << (63 - __builtin_clzll(MIN(time_ns >> 10, NS_PER_MS * 2 - 1) | 1));
    return time_ns & -unit;
}

static void write_event(struct trace_writer *trace, const uint64_t *word, size_t size) {
    const uint64_t *end = word + size / sizeof *word;
    // Only the fields of its kind are set, and only those are read.
    struct event event;
    event.time_ns = 0;
    event.kind = (enum event_kind) * word++;
    struct event_layout layout = event_layout(event.kind);
    for (unsigned i = 0; i < layout.count; i++, word++) {
        unsigned field = layout.fields[i];
        event.field[field] =
            field == FIELD_STACK || is_string_field(field) ? catalog->row_of(*word) : *word;
    }
    if (!tracer_settings.has_kernel_times &&
        (event.kind == EVENT_ALLOC || event.kind == EVENT_FREE || event.kind == EVENT_LAUNCH ||
         event.kind == EVENT_COPY || event.kind == EVENT_MEMSET))
        event.time_ns = coarse_time(event.time_ns);
    event.addresses = word;
    event.address_count = (uint32_t)(end - word);
    trace_writer_add_event(trace, &event);
}

static void write_text(struct trace_writer *trace, uint32_t type,
                       const struct text_message *message) {
    const char *first = message->texts;
    const char *second = first + strlen(first) + 1;
    if (type == MESSAGE_STRING)
        catalog->add_string(trace, message->key, first);
    else if (type == MESSAGE_PYTHON_FRAME)
        catalog->add_python_frame(trace, message->key, first, second, message->number);
    else if (type == MESSAGE_NOTICE)
        trace_writer_add_notice(trace, first);
    else if (type == MESSAGE_RUN_VALUE)
        trace_writer_set_run(trace, first, second);
    else
        trace_writer_set_device(trace, (uint32_t)message->key,
                                &(struct device){first, second, message->number});
}

static void write_message(void *trace, uint32_t type, const void *message, size_t size) {
    if (type == MESSAGE_EVENT)
        write_event(trace, message, size);
    else if (type == MESSAGE_STACK)
        catalog->add_stack(trace, message);
    else
        write_text(trace, type, message);
}

static void write_gap(struct trace_writer *trace) {
    static uint32_t cause;
    uint64_t count = recorder_take_dropped();
    if (!count)
        return;
    if (!cause) {
        warn("events came faster than they could be written, and some were dropped");
        cause = trace_writer_add_string(trace, "the tracer's queue was full");
    }
    struct event gap = {.kind = EVENT_GAP, .name = cause, .count = count};
    gap.time_ns = recorder_time(clock_now());
    trace_writer_add_event(trace, &gap);
}

// Says whether the queue was emptied.
static bool write_round(struct trace_writer *trace) {
    static uint64_t next_commit_ns;
    static uint64_t next_sample_ns;
    // Here, since the file that it reads must not take one of the job's descriptors.
    if (is_due(&next_sample_ns, HOST_SAMPLE_EVERY_MS)) {
        struct host_room room = host_memory_room();
        record_event(&(struct event){.kind = EVENT_HOST_SAMPLE,
                                     .host_bytes = host_memory_bytes(),
                                     .bytes = room.limit,
                                     .free_bytes = room.free});
    }
    // Read first, so that the drain covers what came before it.
    uint64_t asked = commits_asked;
    bool is_drained = queue_drain(recorder_queue(), write_message, trace);
    write_gap(trace);
    if (is_due(&next_commit_ns, COMMIT_EVERY_MS) || asked != commits_answered) {
        if (!(asked != commits_answered ? trace_writer_commit_now
                                        : trace_writer_commit)(trace, &(struct error){0}))
            recorder_stop();
        trace_writer_keep_others_out(trace);
        commits_answered = is_drained ? asked : commits_answered;
    }
    return is_drained;
}

static void breathe(struct trace_writer *trace) {
    write_round(trace);
}

static bool write_until_stopped(struct trace_writer *trace, struct error *error) {
    struct budget budget = {.bytes = tracer_settings.budget_bytes, .breathe = breathe};
    if (budget.bytes)
        trace_writer_limit_chunks(trace, budget.bytes / LEAST_CHUNKS_IN_BUDGET);
    while (recorder_is_on() && !worker.is_stopping) {
        bool is_drained = write_round(trace);
        uint64_t bytes = trace_writer_bytes(trace);
        if (!budget_keep(&budget, trace)) {
            trace_writer_add_notice(
                trace, "the trace reached its budget with nothing left to fold, so the rest of "
                       "the run is missing. Raise " VARIABLE_BUDGET);
            trace_writer_add_event(
                trace, &(struct event){.kind = EVENT_GAP, .time_ns = recorder_time(clock_now())});
            trace_writer_set_run(trace, RUN_STOPPED, STOPPED_BY_BUDGET);
            return trace_writer_commit_now(trace, error) &&
                   fail(error, "it has reached " VARIABLE_BUDGET);
        }
        if (bytes == trace_writer_bytes(trace))
            worker_rest(&worker, is_drained ? DRAIN_EVERY_MS : 1);
    }
    queue_drain(recorder_queue(), write_message, trace);
    write_gap(trace);
    budget_settle(&budget, trace);
    return trace_writer_finish(trace, error);
}

static void run(void) {
    descriptors_set_apart();
    warn_through_others();
    // A launcher or a compile worker that only counts the devices has nothing to tell, and must not
    // take the name that the job will want.
    while (!recorder_has_news() && worker_rest(&worker, DRAIN_EVERY_MS)) {
    }
    const char *path = recorder_has_news() ? output_create() : NULL;
    if (!path)
        output_decline();
    struct error error;
    struct trace_writer *trace = path ? trace_writer_create(path, &error) : NULL;
    if (trace)
        inspection_page_create(path);
    if (path && !(trace && write_until_stopped(trace, &error)))
        warn("cannot write %s: %s. Recording stops here; the job goes on", path, error.message);
    recorder_stop();
    trace_writer_destroy(trace);
}

bool writer_start(const struct catalog *rows) {
    catalog = rows;
    output_init();
    return worker_start(&worker, "vramtrace-write", run);
}

void writer_stop(unsigned timeout_ms) {
    if (!worker_stop(&worker, timeout_ms))
        warn("the disk is not answering, so the end of the trace is missing");
}

uint64_t writer_ask_commit(void) {
    uint64_t ticket = ++commits_asked;
    worker_wake(&worker);
    return ticket;
}

bool writer_has_committed(uint64_t ticket) {
    return commits_answered >= ticket || worker.is_done;
}

static bool is_answered(const void *ticket) {
    return writer_has_committed(*(const uint64_t *)ticket);
}

void writer_commit_now(void) {
    uint64_t ticket = writer_ask_commit();
    uint64_t start_ns = clock_now();
    uint64_t allowed_ns = FREE_WAIT_NS + recorder_time(start_ns) / WAIT_SHARE;
    uint64_t left_ns = allowed_ns - MIN(allowed_ns, waited_ns);
    wait_until(is_answered, &ticket, (unsigned)(MIN(left_ns, FREE_WAIT_NS) / NS_PER_MS));
    waited_ns += clock_now() - start_ns;
}
