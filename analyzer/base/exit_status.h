#pragma once

#include <sys/wait.h>

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAULT = 1,    // that `check` found; or the job does not fit
    EXIT_UNUSABLE = 2, // wrong usage, or input that cannot be read
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128
};

static inline int status_as_shell(int wait_status) {
    return WIFSIGNALED(wait_status) ? EXIT_SIGNAL_BASE + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}
