#include "analyzer/input/input.h"

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/meter.h"
#include "analyzer/base/text.h"
#include "analyzer/input/common/importers.h"
#include "analyzer/input/files/scratch_file.h"
#include "analyzer/input/files/steady_copy.h"
#include "analyzer/input/log/log.h"
#include "analyzer/input/log/merge.h"
#include "schema/trace_identity.h"

// For a log with no year and no trace beside it. It has a 29th of February.
#define ANY_YEAR 2024

static const struct importer *const IMPORTERS[] = {&SNAPSHOT_IMPORTER,      &NSIGHT_IMPORTER,
                                                   &NSIGHT_REPORT_IMPORTER, &TIMELINE_IMPORTER,
                                                   &PROFILER_IMPORTER,      &SMI_IMPORTER};

static bool holds_trace(const struct stream *stream) {
    size_t size;
    const char *head = stream_head(stream, &size);
    return trace_header_is_ours(head, size);
}

static const struct importer *importer_of(const struct stream *stream) {
    for (size_t i = 0; i < COUNT_OF(IMPORTERS) && !holds_trace(stream); i++)
        if (IMPORTERS[i]->recognizes(stream))
            return IMPORTERS[i];
    return NULL;
}

static bool holds_recording(const struct stream *stream) {
    return importer_of(stream) || holds_trace(stream);
}

// Anything else would lose what is read from it.
static struct stream *peek(const char *path) {
    struct stat status;
    bool is_file = strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
    return is_file ? stream_open(path, &(struct error){0}) : NULL;
}

bool input_is_log(const char *path) {
    struct stat status;
    bool is_empty = stat(path, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size;
    if (strcmp(path, "-") == 0 || (is_empty && !ends_with(path, ".db")))
        return true;
    struct stream *stream = peek(path);
    bool is_recording = stream && holds_recording(stream);
    stream_close(stream, &(struct error){0});
    return !is_recording && trace_is_other_file(path);
}

struct scratch {
    char path[PATH_MAX];
    struct trace_writer *writer;
};

static bool scratch_create(struct scratch *scratch, struct error *error) {
    int file = scratch_file_create(scratch->path, error);
    if (file < 0)
        return false;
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

// These three close the stream.
static struct trace *unpack_trace(struct stream *stream, const char *path, struct error *error) {
    char copy[PATH_MAX];
    bool is_copied = scratch_file_copy(stream, copy, error);
    struct error damage;
    bool is_whole =
        stream_close(stream, &damage) || fail(error, "cannot read %s: %s", path, damage.message);
    struct trace *trace = is_copied && is_whole ? trace_open(copy, error) : NULL;
    if (is_copied)
        unlink(copy);
    return trace;
}

static struct trace *import(struct stream *stream, const char *path, struct error *error) {
    const struct importer *importer = importer_of(stream);
    struct scratch scratch;
    struct error damage;
    if (!scratch_create(&scratch, error)) {
        stream_close(stream, &damage);
        return NULL;
    }
    struct builder builder = {.writer = scratch.writer, .path = path};
    bool is_read = importer->read(stream, &builder, error);
    bool is_whole = stream_close(stream, &damage);
    if (!is_whole && is_read)
        builder_note_cut(&builder, "The file was read only up to some damage: %s", damage.message);
    else if (!is_whole)
        fail(error, "cannot read %s: %s", path, damage.message);
    builder_finish(&builder, importer->source);
    return scratch_finish(&scratch, is_read, error);
}

static struct trace *read_recording(struct stream *stream, const char *path, struct error *error) {
    return holds_trace(stream) ? unpack_trace(stream, path, error) : import(stream, path, error);
}

static struct trace *open_recording(const char *path, struct error *error) {
    struct stream *stream = peek(path);
    if (stream && (importer_of(stream) || (holds_trace(stream) && stream_is_packed(stream))))
        return read_recording(stream, path, error);
    stream_close(stream, &(struct error){0});
    return trace_open_steady(path, error);
}

static int year_of(const struct trace *recorded) {
    struct tm date;
    time_t seconds = recorded ? merge_local_start_ns(recorded) / (int64_t)NS_PER_SECOND : 0;
    return recorded && gmtime_r(&seconds, &date) ? date.tm_year + 1900 : ANY_YEAR;
}

// `first` is the first log, open already; it is closed here.
static struct trace *read_logs(char **logs, struct stream *first, int year, struct log_sink *sink,
                               struct error *error) {
    struct scratch scratch;
    if (!scratch_create(&scratch, error)) {
        stream_close(first, &(struct error){0});
        return NULL;
    }
    sink->writer = scratch.writer;
    bool is_read = true;
    for (ptrdiff_t i = 0; i < arrlen(logs) && is_read; i++) {
        struct stream *stream = i ? stream_open(logs[i], error) : first;
        is_read = stream && log_read(sink, stream, logs[i], year, error);
    }
    return scratch_finish(&scratch, is_read, error);
}

static struct trace *add_logs(const struct trace *recorded, char **logs, struct error *error) {
    struct stream *first = stream_open(logs[0], error);
    if (!first)
        return NULL;
    if (!recorded && arrlen(logs) == 1 && holds_recording(first))
        return read_recording(first, logs[0], error);
    struct log_sink sink = {0};
    struct trace *logged = read_logs(logs, first, year_of(recorded), &sink, error);
    struct scratch scratch;
    struct trace *merged = NULL;
    if (logged && scratch_create(&scratch, error))
        merged = scratch_finish(&scratch,
                                merge_logs(&sink, logged, recorded, scratch.writer, error), error);
    log_sink_deinit(&sink);
    trace_close(logged);
    return merged;
}

static struct trace *open_all(struct input input, struct error *error) {
    struct trace *recorded = input.trace ? open_recording(input.trace, error) : NULL;
    if (!input.logs || (input.trace && !recorded))
        return recorded;
    struct trace *merged = add_logs(recorded, input.logs, error);
    trace_close(recorded);
    return merged;
}

struct trace *input_open(struct input input, struct error *error) {
    struct trace *trace = open_all(input, error);
    meter_clear();
    if (trace)
        trace->on_progress = meter_show;
    return trace;
}

bool input_save(struct input input, const char *path, struct error *error) {
    struct trace *trace = input_open(input, error);
    bool is_saved = trace && trace_save(trace, path, error);
    trace_close(trace);
    return is_saved;
}

struct trace *input_open_to_follow(const char *path, struct error *error) {
    bool is_plain = trace_check_identity(path, &(struct error){0}) && trace_locks_work(path);
    return is_plain ? trace_open(path, error) : input_open((struct input){path, NULL}, error);
}
