// For libFuzzer: any bytes, through whichever reader takes them, to every form of report. See
// tools/fuzz. Bytes that begin with EVENTS_MARK are put into a sound trace as its one chunk, since
// no mutation would get past a chunk's checksum.
#include <unistd.h>
#include <zstd.h>

#include "analyzer/base/containers.h"
#include "analyzer/cli/common/gather.h"
#include "analyzer/diagnose/compare/merge_ranks.h"
#include "analyzer/output/json/summary_file.h"
#include "analyzer/output/render.h"
#include "schema/trace_writer.h"
#include "tests/support/explained.h"

#define EVENTS_MARK "EVENTS"
#define ROWS 200

static void write_events(const char *path, const uint8_t *data, size_t size) {
    struct error error;
    struct trace_writer *out = trace_writer_create(path, &error);
    const char *keys[] = {RUN_DRIVER_CALLS, RUN_COMPILES, RUN_FOLDED};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        trace_writer_set_run(out, keys[i], "1");
    for (uint32_t i = 0; i < ROWS; i++) {
        struct frame frame = {i % 2, "job", "f", "job.py", i, "", false, 0};
        trace_writer_add_string(out, i % 2 ? "step" : "kernel");
        trace_writer_add_stack(out, (struct stack){i / 2, trace_writer_add_frame(out, &frame)});
    }
    AUTO_FREE void *packed = malloc(ZSTD_compressBound(size));
    struct chunk chunk = {packed, ZSTD_compress(packed, ZSTD_compressBound(size), data, size, 1), 1,
                          0, 0};
    trace_writer_replace_chunks(out, 0, 1, &chunk, 1);
    trace_writer_finish(out, &error);
    trace_writer_destroy(out);
}

static void render_all(const struct report *report, const struct timeline *timeline) {
    FILE *nowhere = fopen("/dev/null", "w");
    render_json(report, nowhere);
    render_markdown(report, timeline, nowhere);
    render_html(report, timeline, NULL, nowhere);
    fclose(nowhere);
}

static void read_summary(const char *path) {
    struct report *reports = NULL;
    struct report merged = {0};
    if (summary_file_read(path, &reports, &(struct error){0})) {
        merge_reports(reports, &merged);
        render_all(&merged, NULL);
    }
    report_deinit(&merged);
    reports_destroy(reports);
}

static void read_recording(char *path) {
    struct input input = {.trace = input_is_log(path) ? NULL : path};
    if (!input.trace)
        arrput(input.logs, path);
    struct error error;
    struct recording recording;
    struct report report = {0};
    struct timeline timeline = {0};
    struct view view = {.device = ALL_DEVICES, .columns = TRACE_MAX_DEVICES, .has_details = true};
    if (recording_read(&recording, input, (struct engine_options){.contents.view = view}, &error)) {
        explain(recording.summary, &report);
        if (timeline_make(&timeline, recording.summary, &report, view, &error))
            render_all(&report, &timeline);
    }
    timeline_deinit(&timeline);
    report_deinit(&report);
    recording_deinit(&recording);
    arrfree(input.logs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/input-%d", getenv("TMPDIR"), getpid());
    size_t mark_size = strlen(EVENTS_MARK);
    unlink(path);
    if (size > mark_size && memcmp(data, EVENTS_MARK, mark_size) == 0) {
        write_events(path, data + mark_size, size - mark_size);
    } else {
        FILE *file = fopen(path, "w");
        fwrite(data, 1, size, file);
        fclose(file);
    }
    if (summary_file_is(path))
        read_summary(path);
    else
        read_recording(path);
    return 0;
}
