#include "analyzer/output/export/redact.h"

#include <ctype.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"
#include "analyzer/engine/summary/stacks.h"
#include "schema/trace_cursor.h"
#include "schema/trace_writer.h"

#define EVENTS_PER_COMMIT 1000000

// A list of what stays, so that a key that is added later does not.
static const char *const KEPT_KEYS[] = {RUN_PID,
                                        RUN_NVML_PID,
                                        RUN_CUPTI_VERSION,
                                        RUN_DRIVER_CALLS,
                                        RUN_COMPILES,
                                        RUN_ALLOCATOR,
                                        RUN_LOG,
                                        RUN_SIMULATED,
                                        RUN_FINISHED,
                                        RUN_SOURCE,
                                        RUN_LACKS,
                                        RUN_RANK,
                                        RUN_LEVEL,
                                        RUN_UNTIMED,
                                        RUN_FOLDED,
                                        RUN_STOPPED,
                                        RUN_ROWS,
                                        RUN_ROWS_NOT_UNDERSTOOD,
                                        RUN_MESSAGE,
                                        RUN_MESSAGE_NAME,
                                        RUN_MESSAGE_TENSOR,
                                        RUN_MESSAGE_BUFFER,
                                        RUN_MESSAGE_LIMIT,
                                        RUN_MESSAGE_TOKENS,
                                        RUN_MESSAGE_FAILURES,
                                        RUN_MESSAGE_PEAK_ALLOCATED,
                                        RUN_MESSAGE_PEAK_RESERVED};

struct redactor {
    const struct trace *trace;
    struct trace_writer *out;
    struct texts texts;
    bool *is_reason; // by string
    uint64_t events;
};

// A library's file keeps its path within its package, by which it is known as a library's.
static const char *without_folder(struct redactor *redactor, const char *path, bool is_users) {
    static const char *const ROOTS[] = {"/site-packages/", "/dist-packages/"};
    for (size_t i = 0; i < COUNT_OF(ROOTS); i++)
        if (strstr(path, ROOTS[i]))
            return strstr(path, ROOTS[i]);
    if (!strchr(path, '/') || starts_with(path, HELPER_FILE_PREFIX))
        return path;
    const char *folder = is_users                          ? ""
                         : strstr(path, "/torchinductor_") ? "/torchinductor_/"
                                                           : "/site-packages/";
    return text_format(&redactor->texts, "%s%s", folder, basename(path));
}

// Of each word with a slash in it only the end stays, unless it has no letter, as "0/1".
static const char *scrubbed(struct redactor *redactor, const char *text) {
    const char *host = trace_run_value(redactor->trace, RUN_HOST) ?: "";
    char *copy = (char *)text_format(&redactor->texts, "%s", text);
    char *out = copy;
    for (const char *word = text; *word;) {
        size_t size = strcspn(word, " \t\n\"'(),;=[]") ?: 1;
        const char *slash = memrchr(word, '/', size);
        bool has_letter = false;
        for (const char *at = word; slash && at < slash; at++)
            has_letter |= isalpha((unsigned char)*at) || *at & 0x80;
        const char *kept = has_letter ? slash + 1 : word;
        size_t host_size = strlen(host);
        if (!host_size || size < host_size || memcmp(word, host, host_size) != 0 ||
            isalnum((unsigned char)word[host_size]))
            out = mempcpy(out, kept, (size_t)(word + size - kept));
        word += size;
    }
    *out = '\0';
    return copy;
}

static void copy_frames(struct redactor *redactor) {
    const struct trace *trace = redactor->trace;
    for (size_t i = 1; i < trace->frame_count; i++) {
        struct frame frame = trace->frames[i];
        bool is_users = frame_is_users(&frame);
        frame.file = without_folder(redactor, frame.file, is_users);
        frame.module = without_folder(redactor, frame.module, is_users);
        frame.function = scrubbed(redactor, frame.function);
        // Nested loops are told apart by their indentation.
        frame.source = text_format(&redactor->texts, "%*s",
                                   *frame.source ? (int)frame_indent(&frame) + 1 : 0, "");
        trace_writer_add_frame(redactor->out, &frame);
    }
    for (size_t i = 1; i < trace->stack_count; i++)
        trace_writer_add_stack(redactor->out, trace->stacks[i]);
}

static void copy_tables(struct redactor *redactor) {
    const struct trace *trace = redactor->trace;
    for (size_t i = 0; i < COUNT_OF(KEPT_KEYS); i++)
        if (trace_run_value(trace, KEPT_KEYS[i]))
            trace_writer_set_run(redactor->out, KEPT_KEYS[i], trace_run_value(trace, KEPT_KEYS[i]));
    for (uint32_t id = 0; id < TRACE_MAX_DEVICES; id++)
        if (trace->devices[id].name)
            trace_writer_set_device(
                redactor->out, id,
                &(struct device){trace->devices[id].name, "", trace->devices[id].total_bytes});
    for (size_t i = 0; i < trace->notice_count; i++)
        trace_writer_add_notice(redactor->out, scrubbed(redactor, trace->notices[i]));
    for (size_t i = 1; i < trace->string_count; i++)
        trace_writer_add_string(
            redactor->out, redactor->is_reason[i] ? "" : scrubbed(redactor, trace->strings[i]));
    copy_frames(redactor);
}

// An engine's reason for a compile can quote the source.
static void copy_event(void *context, const struct event *event) {
    struct redactor *redactor = context;
    struct event copy = *event;
    redactor->is_reason[event->reason] = true;
    copy.reason = 0;
    trace_writer_add_event(redactor->out, &copy);
    if (++redactor->events % EVENTS_PER_COMMIT == 0)
        trace_writer_commit(redactor->out, &(struct error){0});
}

bool redact_into(struct input input, const char *path, struct error *error) {
    struct trace *trace = input_open(input, error);
    struct redactor redactor = {.trace = trace,
                                .out = trace ? trace_writer_create(path, error) : NULL};
    struct trace_losses losses;
    redactor.is_reason = zeroed_array(trace ? trace->string_count : 0, sizeof(bool));
    bool is_done = redactor.out && trace_scan(trace, copy_event, &redactor, &losses, error);
    if (is_done) {
        if (losses.damaged_chunks || losses.damaged_events)
            trace_writer_add_event(
                redactor.out, &(struct event){.kind = EVENT_GAP, .count = losses.damaged_events});
        copy_tables(&redactor);
        is_done = trace_writer_commit(redactor.out, error);
    }
    free(redactor.is_reason);
    texts_deinit(&redactor.texts);
    trace_writer_destroy(redactor.out);
    trace_close(trace);
    return is_done;
}
