#include "tracer/sources/common/failure.h"

#include "tracer/core/recorder.h"
#include "tracer/core/writer/writer.h"
#include "tracer/python/scan/scan_schedule.h"
#include "tracer/sources/common/monitor.h"
#include "tracer/sources/cuda/nvml/readings.h"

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
