#include "tracer/sources/common/compiles.h"

#include <inttypes.h>
#include <stdio.h>

#include "tracer/core/host_memory.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/common/monitor.h"
#include "tracer/stacks/stack.h"

static _Thread_local unsigned depth;

void compile_begin(enum compile_engine engine) {
    depth++;
    record_event(&(struct event){.kind = EVENT_COMPILE_BEGIN,
                                 .stack = stack_capture(STACK_PYTHON_OR_NATIVE),
                                 .engine = engine});
}

void compile_end(struct event *event) {
    depth -= depth > 0;
    compile_record(event);
}

bool compile_is_under_way(void) {
    return depth;
}

void compile_record(struct event *event) {
    event->kind = EVENT_COMPILE;
    event->stack = stack_capture(STACK_PYTHON_OR_NATIVE);
    event->host_bytes = host_memory_bytes();
    record_event(event);
    // What a graph or a module holds shows only in NVML. Libraries load modules by the thousand.
    if (event->engine != ENGINE_MODULE)
        monitor_wake();
}

uint64_t compile_source_signature(const char *source) {
    char text[32];
    snprintf(text, sizeof text, SOURCE_SIGNATURE "%08" PRIx32, (uint32_t)string_key(source));
    return record_string(text);
}
