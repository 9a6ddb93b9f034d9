// For libFuzzer: any bytes, through whichever reader takes them, to a report. See tools/fuzz.
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analyzer/commands/commands.h"
#include "analyzer/explain.h"
#include "analyzer/render/render.h"
#include "analyzer/support/containers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/input-%d", getenv("TMPDIR"), getpid());
    FILE *file = fopen(path, "w");
    fwrite(data, 1, size, file);
    fclose(file);
    struct input input = {.trace = input_is_log(path) ? NULL : path};
    if (!input.trace)
        arrput(input.logs, path);
    struct report report;
    if (explain(input, NULL, &report, &(struct error){0})) {
        FILE *nowhere = fopen("/dev/null", "w");
        render_text(&report, nowhere);
        render_json(&report, nowhere);
        fclose(nowhere);
    }
    report_deinit(&report);
    arrfree(input.logs);
    return 0;
}
