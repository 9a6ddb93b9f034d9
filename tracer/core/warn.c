#include "tracer/core/warn.h"

#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINE_BYTES (WARNING_BYTES + 16)
#define MOST_WAITING 4

static struct stat first_stderr;
static _Thread_local bool has_no_stderr;
static char waiting[MOST_WAITING][LINE_BYTES];
static _Atomic unsigned waiting_count;
static _Atomic unsigned flushed_count;

void warn_init(void) {
    fstat(STDERR_FILENO, &first_stderr);
}

static bool is_stderr_as_it_was(void) {
    struct stat now;
    return fstat(STDERR_FILENO, &now) == 0 && now.st_dev == first_stderr.st_dev &&
           now.st_ino == first_stderr.st_ino;
}

// Not through stdio, whose lock the job may hold. If no one reads stderr any more, the SIGPIPE
// that the write raises is ours, and must not reach the job.
static void write_line(const char *line) {
    if (first_stderr.st_mode && !is_stderr_as_it_was())
        return;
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
    char line[LINE_BYTES];
    snprintf(line, sizeof line, "vramtrace: %s\n", text);
    if (!has_no_stderr) {
        write_line(line);
    } else if (waiting_count < MOST_WAITING) {
        memcpy(waiting[waiting_count], line, sizeof line);
        waiting_count++;
    }
}

void warn_through_others(void) {
    has_no_stderr = true;
}

void warn_flush(void) {
    for (unsigned next; (next = flushed_count) < waiting_count;)
        if (atomic_compare_exchange_strong(&flushed_count, &next, next + 1))
            write_line(waiting[next]);
}
