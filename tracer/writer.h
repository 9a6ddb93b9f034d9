// The thread that empties the queue into the trace. It alone touches the file.
#pragma once

#include <stdbool.h>

bool writer_start(void);
// Writes what is left and closes the file.
void writer_stop(unsigned timeout_ms);

// Waits a moment for everything recorded so far to be committed, as the job may be about to die.
void writer_commit_now(void);
