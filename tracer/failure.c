#include "tracer/failure.h"

#include "tracer/monitor.h"
#include "tracer/recorder.h"
#include "tracer/writer.h"

void record_failure(struct event *event) {
    event->kind = EVENT_FAILURE;
    record_event(event);
    monitor_wake();
    if (!event->segment)
        writer_commit_now();
}
