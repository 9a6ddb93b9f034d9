#include "analyzer/import/input.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "analyzer/import/log.h"
#include "analyzer/import/merge.h"
#include "analyzer/support/containers.h"
#include "analyzer/support/text.h"
#include "schema/trace_identity.h"

// For a log with no year and no trace beside it. It has a 29th of February.
#define ANY_YEAR 2024

bool input_is_log(const char *path) {
    struct stat status;
    bool is_empty = stat(path, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size;
    return strcmp(path, "-") == 0 || trace_is_other_file(path) ||
           (is_empty && !ends_with(path, ".db"));
}

struct scratch {
    char path[PATH_MAX];
    struct trace_writer *writer;
};

static bool scratch_create(struct scratch *scratch, struct error *error) {
    const char *folder = getenv("TMPDIR") ?: "/tmp";
    snprintf(scratch->path, sizeof scratch->path, "%s/vramtrace-XXXXXX", *folder ? folder : "/tmp");
    int file = mkstemp(scratch->path);
    if (file < 0)
        return fail(error, "cannot create %s: %s. Set TMPDIR", scratch->path, strerror(errno));
    close(file);
    if (!(scratch->writer = trace_writer_create(scratch->path, error)))
        unlink(scratch->path);
    return scratch->writer;
}

// Opens it for reading, unless the writing failed.
static struct trace *scratch_finish(struct scratch *scratch, bool is_written, struct error *error) {
    struct error cause;
    if (is_written && !trace_writer_commit(scratch->writer, &cause))
        is_written = fail(error, "cannot write %s: %s. Set TMPDIR", scratch->path, cause.message);
    trace_writer_destroy(scratch->writer);
    struct trace *trace = is_written ? trace_open(scratch->path, error) : NULL;
    unlink(scratch->path);
    return trace;
}

static int year_of(const struct trace *recorded) {
    struct tm date;
    time_t seconds = recorded ? merge_local_start_ns(recorded) / (int64_t)NS_PER_SECOND : 0;
    return recorded && gmtime_r(&seconds, &date) ? date.tm_year + 1900 : ANY_YEAR;
}

static struct trace *read_logs(char **logs, int year, struct log_sink *sink, struct error *error) {
    struct scratch scratch;
    if (!scratch_create(&scratch, error))
        return NULL;
    sink->writer = scratch.writer;
    bool is_read = true;
    FOR_EACH (log, logs)
        is_read = is_read && log_read(sink, *log, year, error);
    return scratch_finish(&scratch, is_read, error);
}

struct trace *input_open(struct input input, struct error *error) {
    struct trace *recorded = input.trace ? trace_open(input.trace, error) : NULL;
    if (!input.logs || (input.trace && !recorded))
        return recorded;
    struct log_sink sink = {0};
    struct trace *logged = read_logs(input.logs, year_of(recorded), &sink, error);
    struct scratch scratch;
    struct trace *merged = NULL;
    if (logged && scratch_create(&scratch, error))
        merged = scratch_finish(&scratch,
                                merge_logs(&sink, logged, recorded, scratch.writer, error), error);
    log_sink_deinit(&sink);
    trace_close(logged);
    trace_close(recorded);
    return merged;
}
