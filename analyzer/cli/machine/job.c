#include "analyzer/cli/machine/job.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/exit_status.h"
#include "schema/basics.h"

// How much later than ours a signal may reach the others.
#define WITNESS_NS (50 * NS_PER_MS)

static const int FORWARDED[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

// Nothing tells a signal that was sent to us alone from one that was sent to our whole group, or to
// each of a scheduler's processes, and has reached the job already. So an idle process stands
// beside us, and is asked whether it got the signal too.
struct witness {
    pid_t pid;
    int socket;
};

// It takes another name, so that `pkill vramtrace` passes it by.
static _Noreturn void bear_witness(int socket, char **command) {
    while (command[1])
        command++;
    memset(program_invocation_name, 0, (size_t)(strchr(*command, '\0') - program_invocation_name));
    prctl(PR_SET_NAME, "signal-witness");
    for (int number; read(socket, &number, sizeof number) == sizeof number;) {
        sigset_t asked;
        sigemptyset(&asked);
        sigaddset(&asked, number);
        bool has_come = sigtimedwait(&asked, NULL, &(struct timespec){.tv_nsec = WITNESS_NS}) > 0;
        send(socket, &has_come, sizeof has_come, MSG_NOSIGNAL);
    }
    _exit(0);
}

static struct witness start_witness(char **command) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct witness){-1, -1};
    pid_t pid = fork();
    close(ends[pid != 0]);
    if (!pid)
        bear_witness(ends[1], command);
    return (struct witness){pid, ends[0]};
}

static bool has_reached_job(struct witness witness, pid_t job, int number) {
    bool has_come = false;
    if (send(witness.socket, &number, sizeof number, MSG_NOSIGNAL) < 0 ||
        read(witness.socket, &has_come, sizeof has_come) <= 0 || !has_come)
        return false;
    // `timeout` signals us, and then the group.
    sigset_t same;
    sigemptyset(&same);
    sigaddset(&same, number);
    sigtimedwait(&same, NULL, &(struct timespec){0});
    return getpgid(job) == getpgrp();
}

static int wait_and_forward(pid_t job, char **command, const sigset_t *signals) {
    struct witness witness = start_witness(command);
    int status;
    while (waitpid(job, &status, WNOHANG) != job) {
        int number = sigwaitinfo(signals, NULL);
        if (number > 0 && number != SIGCHLD && !has_reached_job(witness, job, number))
            kill(job, number);
    }
    close(witness.socket);
    if (witness.pid > 0)
        waitpid(witness.pid, NULL, 0);
    return status_as_shell(status);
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
        *status = wait_and_forward(job, command, &signals);
    // Those that came as the job ended were meant for it.
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0) {
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return !cause || fail(error, "cannot run %s: %s", command[0], strerror(cause));
}
