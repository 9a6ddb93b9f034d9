// The thread that empties the queue into the trace. It alone touches the file.
#pragma once

#include "schema/trace_writer.h"
#include "tracer/core/messages.h"

// Turns the keys of strings, frames and stacks into rows. An unknown key is row 0.
struct catalog {
    uint32_t (*row_of)(uint64_t key);
    void (*add_string)(struct trace_writer *trace, uint64_t key, const char *text);
    void (*add_python_frame)(struct trace_writer *trace, uint64_t key, const char *file,
                             const char *function, uint64_t line);
    void (*add_stack)(struct trace_writer *trace, const struct stack_message *stack);
};

bool writer_start(const struct catalog *catalog);
// Writes what is left and closes the file.
void writer_stop(unsigned timeout_ms);

// Waits a moment for everything recorded so far to be committed, as the job may be about to die.
void writer_commit_now(void);
// The same with no waiting.
uint64_t writer_ask_commit(void);
bool writer_has_committed(uint64_t ticket);
