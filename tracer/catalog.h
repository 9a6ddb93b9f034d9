// The writer's record of which key is which row, and the making of rows for new keys.
// It lasts as long as the process. An unknown key is row 0.
#pragma once

#include "schema/trace_writer.h"
#include "tracer/messages.h"

uint32_t catalog_row(uint64_t key);

void catalog_add_string(struct trace_writer *trace, uint64_t key, const char *text);
void catalog_add_python_frame(struct trace_writer *trace, uint64_t key, const char *file,
                              const char *function, uint32_t line);
void catalog_add_stack(struct trace_writer *trace, const struct stack_message *stack);
