// How every source records a compile: on the compiling thread, so that it has the user's line.
#pragma once

#include <stdbool.h>

#include "schema/event.h"

// For an engine whose compiles take memory or run other compilers. compile_end must follow.
void compile_begin(enum compile_engine engine);
void compile_end(struct event *event);
// Whether this thread is between the two.
bool compile_is_under_way(void);

// A compile that has just ended, and had no compile_begin.
void compile_record(struct event *event);

// The key of a signature that stands for this source text.
uint64_t compile_source_signature(const char *source);
