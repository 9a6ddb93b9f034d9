// The Python helper, for what frameworks do only in Python. Its source is embedded here, and it
// runs in the job's interpreter as the package `_vramtrace`.
#pragma once

#include "tracer/python/api.h"

// As the tracer loads: the functions of the module `_vramtrace.native`.
void helper_register(struct python_method *methods);

// Has the main thread load it at its next safe point, unless `analyzer run` has seen to that.
void helper_invite(void);

// Has the main thread call its tick() soon, if it has asked for that.
void helper_tick(void);

// Has the main thread call this at its next safe point. False if it never will.
bool helper_call_soon(int (*function)(void *unused));
// For a thread of ours: waits for the GIL and calls this, unless the interpreter is ending.
void helper_call_with_gil(void (*function)(void));

// For the helper itself. After helper_retire the interpreter is never called from another thread.
void helper_ask_for_ticks(bool are_wanted);
void helper_retire(void);
