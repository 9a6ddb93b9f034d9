#include "analyzer/input/log/log.h"

#include <stdio.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"
#include "analyzer/input/common/importers.h"
#include "analyzer/input/files/pasted_text.h"
#include "analyzer/input/log/log_formats.h"

// A prefix, with a launcher's before it, is no longer than this.
#define PREFIX_BYTES 200
#define SETTINGS \
    "GLOG_v=1 for MindSpore, TORCH_LOGS=recompiles for PyTorch or JAX_LOG_COMPILES=1 for JAX"

static const struct {
    enum compile_engine engine;
    bool (*read)(struct log_sink *sink, const struct log_message *message);
    void (*finish)(struct log_sink *sink, struct log_process *process);
} FORMATS[] = {
    {ENGINE_MINDSPORE, mindspore_log_read, mindspore_log_finish},
    {ENGINE_TORCH, torch_log_read, torch_log_finish},
    {ENGINE_JAX, jax_log_read, NULL},
};

struct reading {
    struct log_sink *sink;
    struct calendar calendar;
    bool has_compiles;
    bool has_times;
    bool is_mindspores;
};

// In MindSpore's log, the run of a graph. In another, a line such as "step 12, loss 0.3" that is
// neither the framework's nor a traceback's.
static bool shows_progress(const struct reading *reading, const char *text) {
    if (reading->is_mindspores)
        return find_words(text, "RunGraph graph_id") || find_words(text, "Backend run graph");
    return strpbrk(text, "0123456789") && !find_words(text, "File \"") &&
           !starts_with(text, "    ") && !find_words(text, "Finished ") &&
           !find_words(text, "/_dynamo/") && !find_words(text, "/_inductor/");
}

// MindSpore's prefix ends in "[file:line] function] ".
static const char *body_of(const char *text, struct log_time time) {
    const char *body = time.style ? time.end : text;
    for (int i = 0; i < 2 && time.style == CLOCK_MINDSPORE && strchr(body, ']'); i++)
        body = strchr(body, ']') + 1;
    return body;
}

// Older releases of PyTorch tell of their limit without the word.
static bool may_be_about_compiles(const struct log_message *message) {
    return find_words(message->body, "pil") || find_words(message->body, "_limit");
}

static void read_message(struct reading *reading, const char *text, bool is_cut) {
    struct log_sink *sink = reading->sink;
    struct log_time time = log_prefix_time(text, strnlen(text, PREFIX_BYTES), &reading->calendar);
    struct log_message message = {text, body_of(text, time), time, is_cut};
    reading->has_times |= message.time.style != CLOCK_NONE;
    reading->is_mindspores |= message.time.style == CLOCK_MINDSPORE;
    bool is_known = false;
    if (may_be_about_compiles(&message) || sink->limit.lines_left) {
        for (size_t i = 0; i < COUNT_OF(FORMATS) && !is_known; i++)
            is_known = FORMATS[i].read(sink, &message);
    }
    reading->has_compiles |= is_known;
    sink->other_lines += !is_known && shows_progress(reading, message.body);
    if (message.time.style == sink->style && !is_cut)
        sink->end_ns = MAX(sink->end_ns, message.time.ns);
}

// Threads that write at once can leave several of MindSpore's messages on one line.
static void read_line(struct reading *reading, struct text_line line) {
    oom_reader_add_line(&reading->sink->failure, line.text, line.size);
    char *first = (char *)find_words(line.text, "[INFO] ");
    char *text = line.text;
    for (char *next = first; next && (next = (char *)find_words(next + 1, "[INFO] "));
         text = next) {
        *next = '\0';
        read_message(reading, text, false);
        *next = '[';
    }
    read_message(reading, text, line.is_cut);
}

static void finish_pending(struct log_sink *sink) {
    for (ptrdiff_t p = 0; p < hmlen(sink->processes); p++)
        for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
            if (FORMATS[i].engine == sink->processes[p].key.engine && FORMATS[i].finish)
                FORMATS[i].finish(sink, &sink->processes[p]);
    torch_log_finish_limit(sink);
    log_flush_other_lines(sink);
}

bool log_read(struct log_sink *sink, struct stream *stream, const char *path, int year,
              struct error *error) {
    size_t head_bytes;
    stream_head(stream, &head_bytes);
    struct text_lines *lines = text_lines_open(stream, path, error);
    struct error damage;
    if (!lines) {
        stream_close(stream, &damage);
        return false;
    }
    uint64_t failures_before = oom_reader_found(&sink->failure);
    struct reading reading = {.sink = sink, .calendar = {.year = year}};
    for (struct text_line line; !sink->has_failed && pasted_text_next(lines, &line);)
        read_line(&reading, line);
    finish_pending(sink);
    sink->file++;
    text_lines_close(lines);
    bool is_whole = stream_close(stream, &damage);
    oom_reader_flush(&sink->failure);
    bool has_failure = oom_reader_found(&sink->failure) > failures_before;
    bool is_unknown = !reading.has_compiles && !has_failure;
    if (!head_bytes && is_whole)
        return fail(error, "%s is empty. For a log of compiles, run the job with " SETTINGS, path);
    if (is_unknown && (ends_with(path, ".nsys-rep") || ends_with(path, ".qdrep")))
        return nsight_refuse_report(path, error);
    if (is_unknown && sink->failure.unknown_lines)
        return fail(error,
                    "%s tells of running out of memory, but not in the words of any GPU framework "
                    "that is known here: \"%s\". Record the job: " RECORD_IT,
                    path, sink->failure.first_unknown);
    if (!reading.has_compiles && !reading.has_times && !has_failure)
        return is_whole ? fail(error,
                               "%s is not a vramtrace trace, nor a recording that can be imported, "
                               "and has no out-of-memory message and no lines about compiles. For "
                               "a log that has those, run the job with " SETTINGS,
                               path)
                        : fail(error, "cannot read %s: %s", path, damage.message);
    if (!is_whole)
        ADD_LOG_NOTICE(sink->writer, "%s was read only up to some damage: %s", path,
                       damage.message);
    if (!reading.has_compiles && !has_failure)
        ADD_LOG_NOTICE(sink->writer,
                       "%s has no lines about compiles. To get them, run the job with %s", path,
                       reading.is_mindspores
                           ? "GLOG_v=1, and make sure that the script does not set GLOG_v itself"
                           : SETTINGS);
    return true;
}
