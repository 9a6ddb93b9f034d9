// The start and end of recording. It starts with CUDA, or before that with a framework's first
// compile.
#pragma once

#include <stdbool.h>

// Starts, unless that has been done. Says whether events are being recorded.
bool session_start(void);

// Has the trace closed at exit, before any exit handler that exists now.
void session_end_at_exit(void);
// Closes it now, for an exit that runs no handlers.
void session_end_quickly(void);

// False in a child, even one from vfork, which shares our memory.
bool session_is_this_process(void);
