// TORCH_LOGS=recompiles. A record is "Recompiling function NAME in FILE:LINE", then a line for each
// guard that failed. A function's first compile is not logged, so its first record implies one.
// With no such setting, there is only the warning that a function has reached its limit.
#include "analyzer/input/log/log_formats.h"

// Up to 2.4 the prefix has a thread's address where later releases have the pid.
#define LARGEST_PID (1U << 22)
#define LINES_OF_WARNING 3
#define LARGEST_LIMIT 4096

static struct log_process *process_of(struct log_sink *sink, const struct log_message *message) {
    uint64_t pid = message->time.style == CLOCK_GLOG ? strtoull(message->time.end, NULL, 10) : 0;
    return log_process(sink, ENGINE_TORCH, message, pid <= LARGEST_PID ? pid : 0);
}

// A record with no guard was cut short.
void torch_log_finish(struct log_sink *sink, struct log_process *process) {
    struct log_compile record = process->pending;
    process->pending.is_open = false;
    if (!record.is_open || !record.event.count)
        return;
    record.event.count = 0;
    if (log_process_is_new(process, record.event.stack))
        log_add_compile(sink, process,
                        (struct event){.stack = record.event.stack, .name = record.event.name},
                        record.start_ns);
    log_add_compile(sink, process, record.event, record.start_ns);
}

static void on_record(struct log_sink *sink, struct log_process *process, const char *name,
                      const struct log_message *message) {
    torch_log_finish(sink, process);
    const char *in = strstr(name, " in ");
    const char *colon = in ? strrchr(in, ':') : NULL;
    if (!colon)
        return;
    const char *file = in + strlen(" in ");
    uint32_t function = log_string(sink, name, (size_t)(in - name));
    uint32_t stack = log_stack(sink, function, file, (size_t)(colon - file),
                               (uint32_t)strtoul(colon + 1, NULL, 10));
    process->pending =
        (struct log_compile){true, message->time.ns, {.name = function, .stack = stack}};
}

static void on_guard(struct log_sink *sink, struct log_process *process, const char *guard,
                     const struct log_message *message) {
    guard += strspn(guard, " ");
    struct event *event = &process->pending.event;
    if (!process->pending.is_open || !starts_with(guard, "- ") || event->count++)
        return;
    size_t size = strlen(guard += 2);
    while (size && guard[size - 1] == ' ')
        size--;
    event->reason = log_string(sink, guard, message->is_cut ? 0 : size);
}

// The limit is how often the function has been compiled, unless the log has shown that already.
void torch_log_finish_limit(struct log_sink *sink) {
    struct log_compile last = sink->limit.last;
    sink->limit.lines_left = sink->limit.last.is_open = false;
    if (!last.is_open)
        return;
    struct log_process *process = &sink->processes[sink->limit.process];
    uint64_t unseen = log_process_is_new(process, last.event.stack) ? sink->limit.compiles : 0;
    for (uint64_t i = 0; i < unseen; i++)
        log_add_compile(sink, process, last.event, last.start_ns);
    last.event.outcome = COMPILE_REFUSED;
    log_add_compile(sink, process, last.event, last.start_ns);
}

static void on_limit(struct log_sink *sink, struct log_process *process, const char *setting) {
    torch_log_finish_limit(sink);
    if (process->pending.is_open && process->pending.event.count) {
        process->pending.event.outcome = COMPILE_REFUSED;
        torch_log_finish(sink, process);
    } else if (strchr(setting, '(')) {
        sink->limit.lines_left = LINES_OF_WARNING;
        sink->limit.process = (size_t)(process - sink->processes);
        sink->limit.compiles = MIN(strtoull(strchr(setting, '(') + 1, NULL, 10), LARGEST_LIMIT);
    }
}

// "function: 'forward' (model.py:38)", then "last reason: 0/0: L['self'].step == 0".
static bool on_line_of_warning(struct log_sink *sink, const struct log_message *message) {
    const char *name = text_after(message, "function: '");
    const char *file = name ? strstr(name, "' (") : NULL;
    const char *colon = file ? strrchr(file, ':') : NULL;
    const char *reason = text_after(message, "last reason: ") ?: text_after(message, "reasons: ");
    if (colon) {
        uint32_t function = log_string(sink, name, (size_t)(file - name));
        file += strlen("' (");
        uint32_t stack = log_stack(sink, function, file, (size_t)(colon - file),
                                   (uint32_t)strtoul(colon + 1, NULL, 10));
        sink->limit.last =
            (struct log_compile){true, message->time.ns, {.name = function, .stack = stack}};
    } else if (reason) {
        sink->limit.last.event.reason = log_string(sink, reason, strlen(reason));
    }
    if (!--sink->limit.lines_left || reason)
        torch_log_finish_limit(sink);
    return colon || reason;
}

bool torch_log_read(struct log_sink *sink, const struct log_message *message) {
    if (sink->limit.lines_left && on_line_of_warning(sink, message))
        return true;
    const char *name = text_after(message, "Recompiling function ");
    const char *guard =
        text_after(message, "__recompiles]") ?: text_after(message, "__recompiles_verbose]");
    const char *limit = text_after(message, "torch._dynamo hit config.");
    struct log_process *process = name || guard || limit ? process_of(sink, message) : NULL;
    if (!process)
        return false;
    if (name) {
        on_record(sink, process, name, message);
    } else if (guard) {
        on_guard(sink, process, guard, message);
    } else {
        on_limit(sink, process, limit);
    }
    return true;
}
