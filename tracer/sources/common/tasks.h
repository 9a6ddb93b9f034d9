// Some frameworks queue each operation for a thread of their own, which allocates for it long after
// the Python line has moved on. So the line travels with the task, which is known by any number.
#pragma once

#include <stdint.h>

// As it is queued: by Python, or by another task. Only while recording.
void task_note(uint64_t task);

// On the thread that runs it. 0 ends it.
void task_enter(uint64_t task);

// This thread's own stack, or else its task's; or 0.
uint64_t task_stack(void);
