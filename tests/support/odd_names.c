// Writes trace.db: a leak whose file, source, kernel, range, compile, holder, device and host all
// have the name that it is given. usage: odd_names NAME [RANK]
#include "schema/basics.h"
#include "schema/trace_writer.h"

#define STEPS 40

int main(int argc, char **argv) {
    struct error error;
    const char *name = argv[1];
    struct trace_writer *trace = argc > 1 ? trace_writer_create("trace.db", &error) : NULL;
    if (!trace)
        return 2;
    const char *keys[] = {RUN_COMMAND, RUN_HOST, RUN_DRIVER_CALLS, RUN_COMPILES};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        trace_writer_set_run(trace, keys[i], name);
    if (argc > 2)
        trace_writer_set_run(trace, RUN_RANK, argv[2]);
    trace_writer_set_device(trace, 0, &(struct device){name, name, GIB});
    trace_writer_add_notice(trace, name);
    struct frame frame = {LANGUAGE_PYTHON, "", name, name, 7, name, false, 0};
    uint32_t stack =
        trace_writer_add_stack(trace, (struct stack){0, trace_writer_add_frame(trace, &frame)});
    uint32_t text = trace_writer_add_string(trace, name);
    uint32_t step = trace_writer_add_string(trace, "step");
    for (uint64_t i = 1; i <= STEPS; i++) {
        uint64_t address = i * GIB;
        struct event events[] = {
            {EVENT_MARK, .name = step},
            {EVENT_MARK, .name = text},
            {EVENT_ALLOC, .stack = stack, .address = address, .bytes = 2 * MIB},
            {EVENT_LAUNCH, 1, &address, .stack = stack, .name = text},
            {EVENT_COMPILE, .stack = stack, .engine = ENGINE_TORCH, .name = text, .signature = text,
             .reason = text},
            {EVENT_TENSOR, .address = address, .name = text, .signature = text},
        };
        for (struct event *event = events; event < events + COUNT_OF(events); event++) {
            event->time_ns = i * NS_PER_SECOND;
            trace_writer_add_event(trace, event);
        }
    }
    bool is_written = trace_writer_finish(trace, &error);
    trace_writer_destroy(trace);
    return !is_written;
}
