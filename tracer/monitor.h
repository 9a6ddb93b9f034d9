// The thread for calls into NVIDIA's libraries that may be slow or must not be made in a callback.
// It is apart from the writer, so that a stuck driver does not stop the trace.
#pragma once

void monitor_start(void);
void monitor_stop(void);

// Asks for a sample of the devices soon.
void monitor_wake(void);
