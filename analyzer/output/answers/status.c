// A running job, in one line.
#include "analyzer/output/json/json_values.h"
#include "analyzer/output/render.h"

void render_status_text(const struct report *report, enum job_state state, FILE *out) {
    struct page *page = &(struct page){.out = out};
    const char *text = FORMAT("%.0f s", fmax(report->seconds, 0));
    if (report->steps != UNKNOWN)
        text = FORMAT("%s, step %s", text, as_count((uint64_t)report->steps).text);
    if (report->memory.final_allocated != UNKNOWN)
        text = FORMAT("%s, %s allocated", text, BYTES(report->memory.final_allocated));
    text = FORMAT("%s: %s", text, report->headline);
    if (report->findings && place_is_known(report->findings->shares->place))
        text = FORMAT("%s Top site: %s.", text,
                      place_label(report->findings->shares->place, &page->texts));
    static const char *const ENDINGS[] = {[JOB_RUNNING] = "",
                                          [JOB_ENDED] = " The job has ended.",
                                          [JOB_KILLED] = " The job was killed.",
                                          [JOB_UNRECORDED] =
                                              " The trace is no longer being written."};
    page_print(page, "", FORMAT("%s%s", text, ENDINGS[state]), false);
    texts_deinit(&page->texts);
}

void render_status_json(const struct report *report, enum job_state state, FILE *out) {
    yajl_val value = report_summary_value(report);
    json_set(value, "running", json_boolean(state == JOB_RUNNING));
    json_write(value, (struct json_style){.digits = 6}, out);
    fputc('\n', out);
}
