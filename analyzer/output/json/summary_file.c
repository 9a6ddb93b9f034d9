#include "analyzer/output/json/summary_file.h"

#include <errno.h>
#include <sys/stat.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/secrets.h"
#include "analyzer/engine/summary/job_data.h"
#include "analyzer/output/json/json_values.h"
#include "analyzer/output/json/report_reader.h"

#define VERSION_KEY "vramtrace_summary"
#define VERSION 1
// Present where the writer has left secrets and the job's data out.
#define SHAREABLE_KEY "shareable"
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
    yajl_val root =
        OBJECT({VERSION_KEY, json_integer(VERSION)}, {SHAREABLE_KEY, json_boolean(true)},
               {"reports", ARRAY_OF(report, reports, report_summary_value(report))});
    json_write(root, JSON_EXACT, out);
    fputc('\n', out);
}

static yajl_val load(const char *path, struct error *error) {
    FILE *file = fopen(path, "re");
    struct stat status;
    yajl_val root = NULL;
    if (!file || fstat(fileno(file), &status) != 0) {
        fail(error, "cannot read %s: %s", path, strerror(errno));
    } else if ((uint64_t)status.st_size > MAX_BYTES) {
        fail(error, "%s is over the limit of %llu MiB for a summary", path, MAX_BYTES / MIB);
    } else {
        AUTO_FREE char *text = zeroed_array((size_t)status.st_size + 1, 1);
        size_t size = fread(text, 1, (size_t)status.st_size, file);
        size_t start = starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        struct error cause;
        if (!(root = json_parse(text + start, size - start, &cause)))
            fail(error, "%s %s. Summarize again", path, cause.message);
    }
    if (file)
        fclose(file);
    return root;
}

static const char *shareable(const char *key, const char *text, struct code_words *words,
                             struct texts *texts) {
    if (strcmp(key, "source") == 0)
        return code_without_secrets(text, texts);
    if (strcmp(key, "command") == 0)
        return without_secrets(text, texts);
    return without_job_data(words, strcmp(key, "reason") == 0 ? TEXT_GUARD : TEXT_PATH, text,
                            texts);
}

// What is made from a summary is shared too.
static void hide_secrets(yajl_val root) {
    struct code_words words = {0};
    struct texts texts = {0};
    yajl_val *values = NULL;
    arrput(values, root);
    while (arrlen(values)) {
        yajl_val value = arrpop(values);
        for (size_t i = 0; i < json_length(value); i++)
            arrput(values, json_item(value, i));
        for (size_t i = 0; YAJL_IS_OBJECT(value) && i < value->u.object.len; i++) {
            yajl_val member = value->u.object.values[i];
            arrput(values, member);
            if (!YAJL_IS_STRING(member))
                continue;
            const char *text = shareable(value->u.object.keys[i], member->u.string, &words, &texts);
            char *copy = strdup(text);
            free(member->u.string);
            member->u.string = copy;
        }
    }
    arrfree(values);
    texts_deinit(&texts);
    code_words_deinit(&words);
}

bool summary_file_read(const char *path, struct report **reports, struct error *error) {
    yajl_val root = load(path, error);
    if (!json_get(root, SHAREABLE_KEY))
        hide_secrets(root);
    yajl_val list = json_get(root, "reports");
    yajl_val version = json_get(root, VERSION_KEY);
    bool is_read = root &&
                   (!YAJL_IS_NUMBER(version) || YAJL_GET_DOUBLE(version) <= VERSION ||
                    fail(error, "%s is from a newer vramtrace. Update this one", path)) &&
                   (json_length(list) || fail(error, "%s has no reports in it", path));
    for (size_t i = 0; i < json_length(list) && is_read; i++) {
        struct report report;
        struct error fault;
        if ((is_read = report_from_value(json_item(list, i), &report, &fault)))
            arrput(*reports, report);
        else
            fail(error, "%s is damaged: its report %zu %s. Summarize again", path, i + 1,
                 fault.message);
    }
    yajl_tree_free(root);
    return is_read;
}
