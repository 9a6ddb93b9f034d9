#include "tracer/writer.h"

#include <string.h>

#include "tracer/catalog.h"
#include "schema/clock.h"
#include "tracer/output.h"
#include "tracer/recorder.h"
#include "tracer/warn.h"
#include "tracer/worker.h"

#define DRAIN_EVERY_MS 20
// With the drain's own delay, under the one second that a killed job may lose.
#define COMMIT_EVERY_MS 800
#define URGENT_COMMIT_TIMEOUT_MS 250
#define STOP_TIMEOUT_MS 10000
// A job that probes for the largest block that fits must not be slowed at every try.
#define URGENT_WAITS_PER_SECOND 8

static struct worker worker;
static _Atomic uint64_t commits_asked;
static _Atomic uint64_t commits_answered;

static void write_event(struct trace_writer *trace, const uint64_t *word, size_t size) {
    const uint64_t *end = word + size / sizeof *word;
    struct event event = {.kind = (enum event_kind) * word++};
    for (uint32_t fields = event_fields(event.kind); fields;)
        event.field[take_field(&fields)] = *word++;
    event.addresses = word;
    event.address_count = (uint32_t)(end - word);
    event.stack = catalog_row(event.stack);
    for (uint32_t fields = event_fields(event.kind) & STRING_FIELDS; fields;) {
        uint64_t *text = &event.field[take_field(&fields)];
        *text = catalog_row(*text);
    }
    trace_writer_add_event(trace, &event);
}

static void write_text(struct trace_writer *trace, uint32_t type,
                       const struct text_message *message) {
    const char *first = message->texts;
    const char *second = first + strlen(first) + 1;
    if (type == MESSAGE_STRING)
        catalog_add_string(trace, message->key, first);
    else if (type == MESSAGE_PYTHON_FRAME)
        catalog_add_python_frame(trace, message->key, first, second, (uint32_t)message->number);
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
        catalog_add_stack(trace, message);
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

static bool write_until_stopped(struct trace_writer *trace, struct error *error) {
    uint64_t next_commit_ns = 0;
    for (;;) {
        // Both are read first, so that the drain covers what came before them.
        bool is_last = worker.is_stopping;
        uint64_t asked = commits_asked;
        bool is_drained = queue_drain(recorder_queue(), write_message, trace);
        write_gap(trace);
        if (is_last)
            return trace_writer_finish(trace, error);
        if (asked != commits_answered || clock_now() >= next_commit_ns) {
            if (!trace_writer_commit(trace, error))
                return false;
            next_commit_ns = clock_now() + COMMIT_EVERY_MS * NS_PER_MS;
            if (is_drained)
                commits_answered = asked;
        }
        if (!worker.is_stopping)
            worker_rest(&worker, is_drained ? DRAIN_EVERY_MS : 1);
    }
}

static void run(void) {
    // A launcher or a compile worker that only counts the devices has nothing to tell, and must not
    // take the name that the job will want.
    while (!recorder_has_news() && worker_rest(&worker, DRAIN_EVERY_MS)) {
    }
    const char *path = recorder_has_news() ? output_create() : NULL;
    struct error error;
    struct trace_writer *trace = path ? trace_writer_create(path, &error) : NULL;
    if (path && !(trace && write_until_stopped(trace, &error)))
        warn("cannot write %s: %s. Recording stops here; the job goes on", path, error.message);
    recorder_stop();
    trace_writer_destroy(trace);
}

bool writer_start(void) {
    output_init();
    return worker_start(&worker, "vramtrace-write", run);
}

void writer_stop(void) {
    if (!worker_stop(&worker, STOP_TIMEOUT_MS))
        warn("the disk is not answering, so the end of the trace is missing");
}

static bool is_answered(const void *ticket) {
    return commits_answered >= *(const uint64_t *)ticket || worker.is_done;
}

void writer_commit_now(void) {
    static _Atomic uint64_t second;
    static _Atomic unsigned waits;
    uint64_t now = clock_now() / NS_PER_SECOND;
    if (second != now) {
        second = now;
        waits = 0;
    }
    uint64_t ticket = ++commits_asked;
    worker_wake(&worker);
    if (++waits <= URGENT_WAITS_PER_SECOND)
        wait_until(is_answered, &ticket, URGENT_COMMIT_TIMEOUT_MS);
}
