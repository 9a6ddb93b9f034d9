#include "analyzer/cli/machine/job.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/exit_status.h"
#include "schema/basics.h"

static const int FORWARDED[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

static int wait_and_forward(pid_t job, const sigset_t *signals) {
    int status;
    while (waitpid(job, &status, WNOHANG) != job) {
        siginfo_t info;
        int number = sigwaitinfo(signals, &info);
        // The terminal has sent its Ctrl-C to the job already, and a second would cut short the
        // job's own clean-up.
        bool is_from_keyboard =
            (number == SIGINT || number == SIGQUIT) && info.si_code == SI_KERNEL;
        if (number > 0 && number != SIGCHLD && !is_from_keyboard)
            kill(job, number);
    }
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

bool job_run(char **command, int *status, struct error *error) {
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(FORWARDED); i++)
        sigaddset(&signals, FORWARDED[i]);
    // If our parent ignores SIGCHLD, the job's status would be thrown away.
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &before);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &before);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t job;
    int cause = posix_spawnp(&job, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    if (cause)
        *status = cause == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
    else
        *status = wait_and_forward(job, &signals);
    // Those that came as the job ended were meant for it.
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0) {
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return !cause || fail(error, "cannot run %s: %s", command[0], strerror(cause));
}
