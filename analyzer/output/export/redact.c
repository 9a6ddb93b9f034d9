#include "analyzer/output/export/redact.h"

#include <ctype.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/secrets.h"
#include "analyzer/base/text.h"
#include "analyzer/engine/summary/job_data.h"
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
                                        RUN_SETTINGS,
                                        RUN_BATCH_SETTING,
                                        RUN_BATCH_SIZE,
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
                                        RUN_KILLED,
                                        RUN_CUT,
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
    struct code_words words;
    uint8_t *uses; // by string: a set of enum job_text. One that no event uses is left out.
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

static const char *shareable_string(struct redactor *redactor, size_t string) {
    unsigned uses = redactor->uses[string];
    const char *text = uses ? redactor->trace->strings[string] : "";
    for (enum job_text kind = TEXT_PATH; kind <= TEXT_LABEL; kind++)
        if (uses & 1U << kind)
            text = without_job_data(&redactor->words, kind, text, &redactor->texts);
    return scrubbed(redactor, code_without_secrets(text, &redactor->texts));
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
        trace_writer_add_notice(
            redactor->out,
            scrubbed(redactor, without_secrets(trace->notices[i], &redactor->texts)));
    for (size_t i = 1; i < trace->string_count; i++)
        trace_writer_add_string(redactor->out, shareable_string(redactor, i));
    copy_frames(redactor);
}

// An engine's reason for a compile can quote the source.
static void copy_event(void *context, const struct event *event) {
    struct redactor *redactor = context;
    struct event copy = *event;
    uint64_t kind = event->kind == EVENT_FOLD_SITE ? event->handle : event->kind;
    bool is_label = kind == EVENT_RANGE_BEGIN || kind == EVENT_MARK;
    bool is_holder = kind == EVENT_TENSOR || kind == EVENT_AUTOGRAD_GRAPH;
    redactor->uses[event->name] |= 1U << (is_label ? TEXT_LABEL : TEXT_PATH);
    redactor->uses[event->signature] |= 1U << (is_holder ? TEXT_PATH : TEXT_ARGUMENTS);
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
    redactor.words = (struct code_words){.trace = trace, .leaves_out_source = true};
    redactor.uses = zeroed_array(trace ? trace->string_count : 0, sizeof *redactor.uses);
    bool is_done = redactor.out && trace_scan(trace, copy_event, &redactor, &losses, error);
    if (is_done) {
        if (losses.damaged_chunks || losses.damaged_events || losses.missing_bytes)
            trace_writer_add_event(
                redactor.out, &(struct event){.kind = EVENT_GAP, .count = losses.damaged_events});
        copy_tables(&redactor);
        is_done = trace_writer_commit(redactor.out, error);
    }
    free(redactor.uses);
    code_words_deinit(&redactor.words);
    texts_deinit(&redactor.texts);
    trace_writer_destroy(redactor.out);
    trace_close(trace);
    return is_done;
}
