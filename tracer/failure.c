#include "tracer/failure.h"

#include "tracer/monitor.h"
#include "tracer/python/scan_schedule.h"
#include "tracer/recorder.h"
#include "tracer/sources/readings.h"
#include "tracer/writer.h"

void record_failure(struct event *event) {
    event->kind = EVENT_FAILURE;
    if (!event->segment)
        readings_take_last();
    record_event(event);
    monitor_wake();
    if (event->segment)
        return;
    scan_schedule_ask();
    writer_commit_now();
}
