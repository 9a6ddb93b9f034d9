// MindSpore's log at GLOG_v=1. A compile of a cell or a function runs from "Start compiling" to
// "Finish compiling", and makes one graph or several, each with an id. In PyNative mode, and in the
// first releases, there is only the line with the id.
#include <ctype.h>
#include <stdio.h>

#include "analyzer/input/log/log_formats.h"

// A phase holds the time at which its cell or function was made, in nanoseconds.
#define CREATION_TIME_DIGITS 19
#define DIGITS "0123456789"

// "[INFO] SESSION(1234,python):2021-..."
static uint64_t pid_of(const struct log_message *message) {
    const char *open =
        message->time.style == CLOCK_MINDSPORE
            ? memrchr(message->text, '(', (size_t)(message->time.end - message->text))
            : NULL;
    return open ? strtoull(open + 1, NULL, 10) : 0;
}

void mindspore_log_finish(struct log_sink *sink, struct log_process *process) {
    if (process->pending.is_open && process->pending.event.count)
        log_add_compile(sink, process, process->pending.event, process->pending.start_ns);
    process->pending = (struct log_compile){0};
}

static void on_phase(struct log_sink *sink, struct log_process *process, const char *phase,
                     const struct log_message *message) {
    mindspore_log_finish(sink, process);
    process->pending = (struct log_compile){true, message->time.ns, {0}};
    for (size_t size; *(phase += strcspn(phase, DIGITS)); phase += size) {
        size = strspn(phase, DIGITS);
        if (size != CREATION_TIME_DIGITS)
            continue;
        char signature[MAX_LOG_TEXT_BYTES];
        snprintf(signature, sizeof signature, OPAQUE_SIGNATURE "%s", phase + size);
        process->pending.event.instance = strtoull(phase, NULL, 10);
        process->pending.event.signature = log_string(sink, signature, strlen(signature));
        return;
    }
}

// "'Net.construct' and it will take a while"
static void on_name(struct log_sink *sink, struct log_process *process, const char *name,
                    const struct log_message *message) {
    (void)message;
    const char *method = strstr(name, ".construct'");
    process->pending.event.name =
        log_string(sink, name, method ? (size_t)(method - name) : strcspn(name, "'"));
}

// "387_329_construct.321, Split segments size: 2", with numbers that are new each time.
static void on_graph_name(struct log_sink *sink, struct log_process *process, const char *name,
                          const struct log_message *message) {
    name += strspn(name, DIGITS "_");
    size_t size = strcspn(name, ",");
    while (size && strchr(DIGITS "._", name[size - 1]))
        size--;
    if (!process->pending.is_open)
        process->pending = (struct log_compile){.start_ns = message->time.ns};
    if (!process->pending.event.name)
        process->pending.event.name = log_string(sink, name, size);
}

static void on_end(struct log_sink *sink, struct log_process *process, const char *rest,
                   const struct log_message *message) {
    (void)rest;
    struct log_compile compile = process->pending;
    if (compile.start_ns && message->time.ns > compile.start_ns)
        compile.event.duration_ns = message->time.ns - compile.start_ns;
    if (compile.is_open || compile.event.count)
        log_add_compile(sink, process, compile.event, message->time.ns);
    process->pending = (struct log_compile){0};
}

static void on_graph_id(struct log_sink *sink, struct log_process *process, const char *digits,
                        const struct log_message *message) {
    digits += strspn(digits, " ");
    uint64_t id = strtoull(digits, NULL, 10);
    if (!isdigit((unsigned char)*digits) || !log_process_is_new(process, id))
        return;
    process->pending.event.handle = id;
    process->pending.event.count++;
    if (!process->pending.is_open)
        on_end(sink, process, digits, message);
}

static const struct {
    const char *words;
    void (*handle)(struct log_sink *sink, struct log_process *process, const char *rest,
                   const struct log_message *message);
} LINES[] = {
    {"CompileGraph graph_id:", on_graph_id}, {"end compile graph. graph id:", on_graph_id},
    {"Compile graph: ", on_graph_name},      {"Start compiling, phase: ", on_phase},
    {"Start compiling '", on_name},          {"Finish compiling.", on_end},
    {"ExecutorPy compile phase:", on_phase}, {"End ExecutorPy compile!", on_end},
};

bool mindspore_log_read(struct log_sink *sink, const struct log_message *message) {
    for (size_t i = 0; i < COUNT_OF(LINES); i++) {
        const char *rest = text_after(message, LINES[i].words);
        if (!rest)
            continue;
        struct log_process *process = log_process(sink, ENGINE_MINDSPORE, message, pid_of(message));
        if (process)
            LINES[i].handle(sink, process, rest, message);
        return true;
    }
    return false;
}
