#include "analyzer/input/log/log_sink.h"

#include <stdio.h>

#include "analyzer/base/containers.h"

#define MAX_TEXTS 32768
#define MAX_NUMBER (1U << 24)
#define EVENTS_PER_COMMIT 16384

struct text_row {
    char *key;
    uint32_t value;
};

void log_sink_deinit(struct log_sink *sink) {
    for (ptrdiff_t i = 0; i < hmlen(sink->processes); i++)
        arrfree(sink->processes[i].seen);
    hmfree(sink->processes);
    oom_reader_deinit(&sink->failure);
    shfree(sink->strings);
    shfree(sink->stacks);
}

struct log_process *log_process(struct log_sink *sink, enum compile_engine engine,
                                const struct log_message *message, uint64_t pid) {
    struct process_key key = {engine, log_prefix_rank(message->text), pid};
    if (hmgeti(sink->processes, key) < 0 && hmlen(sink->processes) < MAX_LOG_PROCESSES)
        hmputs(sink->processes, (struct log_process){.key = key});
    sink->style = sink->style ?: message->time.style;
    return hmgetp_null(sink->processes, key);
}

bool log_process_is_new(struct log_process *process, uint64_t number) {
    if (number >= MAX_NUMBER)
        return true;
    size_t size = arrlenu(process->seen);
    if (number / 8 >= size)
        memset(arraddnptr(process->seen, number / 8 + 1 - size), 0, number / 8 + 1 - size);
    bool is_new = !(process->seen[number / 8] >> number % 8 & 1);
    process->seen[number / 8] |= 1 << number % 8;
    return is_new;
}

uint32_t log_string(struct log_sink *sink, const char *text, size_t size) {
    char copy[MAX_LOG_TEXT_BYTES];
    snprintf(copy, sizeof copy, "%.*s", (int)MIN(size, sizeof copy), text);
    if (!*copy)
        return 0;
    if (!sink->strings)
        sh_new_arena(sink->strings);
    const char *key =
        shlen(sink->strings) < MAX_TEXTS || shgeti(sink->strings, copy) >= 0 ? copy : "";
    if (shgeti(sink->strings, key) < 0)
        shput(sink->strings, key, trace_writer_add_string(sink->writer, key));
    return shget(sink->strings, key);
}

uint32_t log_stack(struct log_sink *sink, uint32_t function, const char *file, size_t file_size,
                   uint32_t line) {
    char key[MAX_LOG_TEXT_BYTES];
    int start = snprintf(key, sizeof key, "%u %u ", function, line);
    snprintf(key + start, sizeof key - (size_t)start, "%.*s", (int)MIN(file_size, sizeof key),
             file);
    if (!sink->stacks)
        sh_new_arena(sink->stacks);
    if (shgeti(sink->stacks, key) < 0 && shlen(sink->stacks) < MAX_TEXTS) {
        // Rows of `strings` count up from 1, in the order of the map.
        const char *name = function ? sink->strings[function - 1].key : "";
        struct frame frame = {LANGUAGE_PYTHON, "", name, key + start, line, "", false, 0};
        struct stack stack = {0, trace_writer_add_frame(sink->writer, &frame)};
        shput(sink->stacks, key, trace_writer_add_stack(sink->writer, stack));
    }
    return shget(sink->stacks, key);
}

static void add_event(struct log_sink *sink, const struct event *event) {
    trace_writer_add_event(sink->writer, event);
    if (++sink->events % EVENTS_PER_COMMIT == 0)
        sink->has_failed = !trace_writer_commit(sink->writer, &(struct error){0});
}

void log_flush_other_lines(struct log_sink *sink) {
    if (sink->other_lines)
        add_event(sink, &(struct event){.kind = EVENT_LOG_LINES, .count = sink->other_lines});
    sink->other_lines = 0;
}

void log_add_compile(struct log_sink *sink, struct log_process *process, struct event event,
                     uint64_t end_ns) {
    // A second file may be a copy of the same output.
    if (end_ns && process->compiles && sink->file != process->last_file &&
        end_ns <= process->last_ns)
        return;
    event.kind = EVENT_COMPILE;
    event.engine = process->key.engine;
    event.thread = (uint64_t)(process - sink->processes);
    event.time_ns = MAX(end_ns ?: process->last_ns + event.duration_ns, process->last_ns);
    event.duration_ns = MIN(event.duration_ns, event.time_ns);
    if (!process->compiles)
        process->first_ns = event.time_ns - event.duration_ns;
    process->compiles += event.outcome == COMPILE_DONE;
    process->last_ns = event.time_ns;
    process->last_file = sink->file;
    process->has_clock |= end_ns != 0;
    log_flush_other_lines(sink);
    if (event.duration_ns)
        add_event(sink, &(struct event){.kind = EVENT_COMPILE_BEGIN,
                                        .time_ns = event.time_ns - event.duration_ns,
                                        .thread = event.thread,
                                        .engine = event.engine});
    add_event(sink, &event);
}
