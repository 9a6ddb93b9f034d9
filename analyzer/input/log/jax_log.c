// JAX_LOG_COMPILES=1. "Compiling NAME with global shapes and types (ShapedArray(float32[8]),). ..."
// is followed by "Finished XLA compilation of jit(NAME) in 0.04 sec".
#include <stdio.h>

#include "analyzer/input/log/log_formats.h"

#define ARRAY "ShapedArray("
#define LONGEST_SECONDS 1e6

static uint32_t signature_of(struct log_sink *sink, const char *types) {
    char signature[MAX_LOG_TEXT_BYTES] = "";
    size_t size = 0;
    while (size < sizeof signature && (types = strstr(types, ARRAY))) {
        types += strlen(ARRAY);
        size += (size_t)snprintf(signature + size, sizeof signature - size, "%s%.*s]",
                                 size ? SIGNATURE_SEPARATOR : "", (int)strcspn(types, "]"), types);
    }
    return log_string(sink, signature, strlen(signature));
}

static void on_finished(struct log_sink *sink, struct log_process *process, const char *name,
                        const struct log_message *message) {
    const char *in = strstr(name, " in ");
    if (!in || !strstr(in, " sec"))
        return;
    size_t size = (size_t)(in - name);
    if (starts_with(name, "jit(") && size > strlen("jit(")) {
        name += strlen("jit(");
        size -= strlen("jit()");
    }
    double seconds = strtod(in + strlen(" in "), NULL);
    struct event event = process->pending.event;
    event.name = log_string(sink, name, size);
    event.duration_ns =
        seconds > 0 && seconds < LONGEST_SECONDS ? (uint64_t)(seconds * NS_PER_SECOND) : 0;
    log_add_compile(sink, process, event, message->time.ns);
    process->pending = (struct log_compile){0};
}

bool jax_log_read(struct log_sink *sink, const struct log_message *message) {
    const char *types = text_after(message, "with global shapes and types");
    const char *name = text_after(message, "Finished XLA compilation of ");
    struct log_process *process = types || name ? log_process(sink, ENGINE_JAX, message, 0) : NULL;
    if (process && name)
        on_finished(sink, process, name, message);
    else if (process)
        process->pending.event.signature = signature_of(sink, types);
    return process;
}
