#include "tracer/warn.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Not through stdio, whose lock the job may hold. If no one reads stderr any more, the SIGPIPE
// that the write raises is ours, and must not reach the job.
static void write_line(const char *line) {
    sigset_t pipe_signal;
    sigset_t before;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
    if (write(STDERR_FILENO, line, strlen(line)) < 0)
        sigtimedwait(&pipe_signal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void warn(const char *format, ...) {
    char text[WARNING_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    char line[WARNING_BYTES + 16];
    snprintf(line, sizeof line, "vramtrace: %s\n", text);
    write_line(line);
}
