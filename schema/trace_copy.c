#include "schema/trace_copy.h"

void trace_copy_rows(const struct trace *trace, struct trace_writer *out, uint32_t frame_offset,
                     uint32_t stack_offset) {
    for (size_t i = 0; i < trace->notice_count; i++)
        trace_writer_add_notice(out, trace->notices[i]);
    for (size_t i = 1; i < trace->string_count; i++)
        trace_writer_add_string(out, trace->strings[i]);
    for (size_t i = 1; i < trace->frame_count; i++)
        trace_writer_add_frame(out, &trace->frames[i]);
    for (size_t i = 1; i < trace->stack_count; i++) {
        struct stack stack = trace->stacks[i];
        trace_writer_add_stack(out, (struct stack){stack.parent ? stack.parent + stack_offset : 0,
                                                   stack.frame ? stack.frame + frame_offset : 0});
    }
}

void trace_copy_tables(const struct trace *trace, struct trace_writer *out) {
    const char *key;
    for (size_t i = 0; (key = trace_run_key(trace, i)); i++)
        trace_writer_set_run(out, key, trace_run_value(trace, key));
    for (uint32_t id = 0; id < TRACE_MAX_DEVICES; id++)
        if (trace->devices[id].name)
            trace_writer_set_device(out, id, &trace->devices[id]);
    trace_copy_rows(trace, out, 0, 0);
}
