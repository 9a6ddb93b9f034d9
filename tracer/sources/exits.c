#include "tracer/sources/exits.h"

#include <errno.h>

#include "schema/tables.h"
#include "tracer/imports.h"
#include "tracer/recorder.h"
#include "tracer/session.h"
#include "tracer/writer.h"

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

// These return only if they fail. The forms that take a list of arguments cannot be passed on.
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

#define INTERCEPT(function) \
    module_intercept(module, handle, #function, on_##function, (void **)&real_##function)

void exits_attach(const struct module *module, void *handle) {
    INTERCEPT(_exit);
    INTERCEPT(_Exit);
    INTERCEPT(execv);
    INTERCEPT(execvp);
    INTERCEPT(execve);
}
