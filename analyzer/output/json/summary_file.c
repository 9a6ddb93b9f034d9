#include "analyzer/output/json/summary_file.h"

#include <errno.h>
#include <sys/stat.h>

#include "analyzer/base/containers.h"
#include "analyzer/output/json/json_values.h"
#include "analyzer/output/json/report_reader.h"

#define VERSION_KEY "vramtrace_summary"
#define VERSION 1
#define MAX_BYTES (256 * MIB)
// The version is written first, and a tool that sorts the keys puts it last.
#define END_BYTES 64
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

bool summary_file_is(const char *path) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    char ends[2 * END_BYTES];
    if (!file)
        return false;
    size_t size = fread(ends, 1, END_BYTES, file);
    if (fseek(file, -END_BYTES, SEEK_END) == 0)
        size += fread(ends + size, 1, END_BYTES, file);
    fclose(file);
    return memmem(ends, size, "\"" VERSION_KEY "\"", strlen(VERSION_KEY) + 2);
}

void summary_file_write(const struct report *reports, FILE *out) {
    json_t *root = OBJECT({VERSION_KEY, json_integer(VERSION)},
                          {"reports", ARRAY_OF(report, reports, report_summary_value(report))});
    json_dumpf(root, out, JSON_COMPACT | JSON_ENSURE_ASCII);
    fputc('\n', out);
    json_decref(root);
}

static json_t *load(const char *path, struct error *error) {
    FILE *file = fopen(path, "re");
    struct stat status;
    json_t *root = NULL;
    json_error_t cause;
    char mark[sizeof BYTE_ORDER_MARK] = "";
    if (!file || fstat(fileno(file), &status) != 0) {
        fail(error, "cannot read %s: %s", path, strerror(errno));
    } else if ((uint64_t)status.st_size > MAX_BYTES) {
        fail(error, "%s is over the limit of %llu MiB for a summary", path, MAX_BYTES / MIB);
    } else {
        if (!fgets(mark, sizeof mark, file) || strcmp(mark, BYTE_ORDER_MARK) != 0)
            fseek(file, 0, SEEK_SET);
        if (!(root = json_loadf(file, 0, &cause)))
            fail(error, "%s is damaged at byte %d: %s. Summarize again", path, cause.position,
                 cause.text);
    }
    if (file)
        fclose(file);
    return root;
}

bool summary_file_read(const char *path, struct report **reports, struct error *error) {
    json_t *root = load(path, error);
    json_t *list = json_object_get(root, "reports");
    bool is_read = root &&
                   (json_number_value(json_object_get(root, VERSION_KEY)) <= VERSION ||
                    fail(error, "%s is from a newer vramtrace. Update this one", path)) &&
                   (json_array_size(list) || fail(error, "%s has no reports in it", path));
    for (size_t i = 0; i < json_array_size(list) && is_read; i++) {
        struct report report;
        struct error fault;
        if ((is_read = report_from_value(json_array_get(list, i), &report, &fault)))
            arrput(*reports, report);
        else
            fail(error, "%s is damaged: its report %zu %s. Summarize again", path, i + 1,
                 fault.message);
    }
    json_decref(root);
    return is_read;
}
