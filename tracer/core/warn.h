// One line on stderr, from any thread. It is not written if the job has put something else there
// since the recording began: that may be a file of its own.
#pragma once

#define WARNING_BYTES 1024

void warn_init(void);
void warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

// For a thread that has no stderr: its warnings wait for another's warn_flush.
void warn_through_others(void);
void warn_flush(void);
