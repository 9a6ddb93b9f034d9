#include "tracer/session/inspection.h"

#include "schema/clock.h"
#include "tracer/core/writer/inspection_page.h"
#include "tracer/core/writer/writer.h"
#include "tracer/python/scan/scan_schedule.h"

void inspection_poll(void) {
    static enum {
        IDLE,
        SCANNING,
        COMMITTING
    } stage;
    static uint32_t request;
    static uint64_t deadline_ns;
    static uint64_t commit;
    struct inspection *page = inspection_page();
    if (stage == IDLE && page && page->asked != request) {
        request = page->asked;
        page->outcome = scan_schedule_demand() ? INSPECTION_SCANNED : INSPECTION_NO_PYTHON;
        deadline_ns = clock_now() + INSPECTION_GIL_SECONDS * NS_PER_SECOND;
        stage = SCANNING;
    }
    if (stage == SCANNING && (!scan_schedule_is_demanded() || clock_now() > deadline_ns)) {
        if (scan_schedule_is_demanded())
            page->outcome = INSPECTION_GIL_BUSY;
        commit = writer_ask_commit();
        stage = COMMITTING;
    }
    if (stage == COMMITTING && writer_has_committed(commit)) {
        page->answered = request;
        stage = IDLE;
    }
}
