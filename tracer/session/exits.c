// The ways out of a process that run no exit handler: _exit, by which every forked multiprocessing
// worker ends, and exec. Each would lose the events since the last commit.
#include <alloca.h>
#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

#include "schema/tables.h"
#include "tracer/core/hooks.h"
#include "tracer/core/imports.h"
#include "tracer/core/recorder.h"
#include "tracer/core/writer/writer.h"
#include "tracer/session/session.h"

typedef char *const word_list[];

static void (*real__exit)(int);
static void (*real__Exit)(int);

static void on__exit(int status) {
    session_end_quickly();
    real__exit(status);
}

static void on__Exit(int status) {
    session_end_quickly();
    real__Exit(status);
}

static void note_exec(const char *value) {
    int error = errno;
    if (session_is_this_process() && recorder_has_news()) {
        record_run_value(RUN_STOPPED, value);
        writer_commit_now();
    }
    errno = error;
}

// These return only if they fail.
#define EXEC(function, parameters, arguments) \
    static int(*real_##function) parameters; \
    static int on_##function parameters { \
        note_exec(STOPPED_BY_EXEC); \
        int result = real_##function arguments; \
        note_exec(""); \
        return result; \
    }

EXEC(execv, (const char *path, word_list words), (path, words))
EXEC(execvp, (const char *file, word_list words), (file, words))
EXEC(execve, (const char *path, word_list words, word_list variables), (path, words, variables))

// A list of arguments cannot be passed on, so it goes to the form that takes an array, as in libc.
#define EXEC_LIST(function, call) \
    static void *real_##function; \
    static int on_##function(const char *path, char *first, ...) { \
        va_list list; \
        size_t count = 1; \
        va_start(list, first); \
        while (first && va_arg(list, char *)) \
            count++; \
        va_end(list); \
        char **words = alloca((count + 1) * sizeof *words); \
        words[0] = first; \
        va_start(list, first); \
        for (size_t i = 1; first && i <= count; i++) \
            words[i] = va_arg(list, char *); \
        note_exec(STOPPED_BY_EXEC); \
        int result = call; \
        note_exec(""); \
        va_end(list); \
        return result; \
    }

EXEC_LIST(execl, execv(path, words))
EXEC_LIST(execlp, execvp(path, words))
EXEC_LIST(execle, execve(path, words, va_arg(list, char **)))

#define INTERCEPT(function) \
    module_intercept(module, handle, #function, on_##function, (void **)&real_##function)

static void attach(const struct module *module, void *handle) {
    INTERCEPT(_exit);
    INTERCEPT(_Exit);
    INTERCEPT(execl);
    INTERCEPT(execlp);
    INTERCEPT(execle);
    INTERCEPT(execv);
    INTERCEPT(execvp);
    INTERCEPT(execve);
}

const struct hook EXIT_HOOKS[] = {{"*", "libc.so", attach}, {0}};
