#include "analyzer/cli/simulate/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/exit_status.h"
#include "analyzer/diagnose/explain.h"
#include "analyzer/diagnose/simulation/fit_answer.h"
#include "analyzer/diagnose/simulation/stop_rule.h"
#include "analyzer/engine/recording.h"
#include "schema/clock.h"

#define POLL_SECONDS 1
// The tracer commits every second.
#define LAST_COMMIT_NS (1500 * NS_PER_MS)

static const int AWAITED[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

// In a group of its own, which a Ctrl-C does not reach. There it could not read from a terminal.
static void become_job(const struct supervision *supervision, struct error *error) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    fcntl(supervision->sandbox->cleaner_pipe, F_SETFD, 0);
    signal(SIGTTOU, SIG_IGN);
    if (isatty(STDIN_FILENO))
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    if (supervision->keeps_stdout)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    const char **command = supervision->sandbox->command;
    execv(*command, (char *const *)command);
    fail(error, "cannot run %s: %s", *command, strerror(errno));
}

// Its pid, or -1.
static pid_t start(const struct supervision *supervision, const sigset_t *mask,
                   struct error *error) {
    int ends[2];
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0) {
        fail(error, "cannot start the job: %s", strerror(errno));
        return -1;
    }
    if (pid == 0) {
        sigprocmask(SIG_SETMASK, mask, NULL);
        become_job(supervision, error);
        _exit(write(ends[1], error, sizeof *error) < 0);
    }
    close(ends[1]);
    bool has_failed = read(ends[0], error, sizeof *error) > 0;
    close(ends[0]);
    if (has_failed)
        waitpid(pid, NULL, 0);
    return has_failed ? -1 : pid;
}

struct follower {
    struct recording recording;
    bool is_behind;
};

// False if the trace has more in it than has been read.
static bool add_progress(struct follower *follower, const char *path, struct progress *progress) {
    if (!recording_follow(&follower->recording, path, (struct engine_options){0},
                          POLL_SECONDS * NS_PER_SECOND, &follower->is_behind, &(struct error){0}))
        return true;
    struct report report;
    explain(follower->recording.summary, &report);
    progress->peak += MAX(report.memory.peak_allocated, 0) + MAX(report.memory.peak_reserved, 0);
    progress->steps = MAX(progress->steps, report.steps);
    progress->is_leaking |= has_leak(&report);
    report_deinit(&report);
    return !follower->is_behind;
}

struct watch {
    struct follower *followers;
    struct stop_rule rule;
    uint64_t start_ns;
};

static enum ending judge(struct watch *watch, const struct supervision *supervision,
                         struct traced_job *job, struct simulator_notes *notes) {
    simulator_notes_read(notes, supervision->notes_path);
    if (notes->of_kind[NOTE_STOPPED])
        return ENDING_STEPS;
    traced_job_find_traces(job);
    EXTEND(watch->followers, arrlenu(job->traces));
    struct progress now = {.seconds = (double)(clock_now() - watch->start_ns) / NS_PER_SECOND,
                           .awaits_update = notes_await_update(notes)};
    bool is_current = true;
    for (size_t i = 0; i < arrlenu(job->traces); i++)
        is_current &= add_progress(&watch->followers[i], job->traces[i], &now);
    enum ending ending = is_current ? stop_rule_apply(&watch->rule, now) : ENDING_NONE;
    if (!supervision->steps || ending == ENDING_STALLED)
        return supervision->steps && now.steps > watch->rule.at_peak.steps ? ENDING_NONE : ending;
    // An optimizer's steps are counted in the job, which stops exactly.
    return !notes->of_kind[NOTE_OPTIMIZER] && now.steps > (int64_t)supervision->steps ? ENDING_STEPS
                                                                                      : ENDING_NONE;
}

static bool has_ended(pid_t pid) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

static void see_through(pid_t pid, const sigset_t *signals, const struct supervision *supervision,
                        struct traced_job *job, struct simulation *simulation) {
    struct watch watch = {.start_ns = clock_now()};
    while (!simulation->ending && !has_ended(pid)) {
        int number = sigtimedwait(signals, NULL, &(struct timespec){.tv_sec = POLL_SECONDS});
        if (number != SIGCHLD)
            simulation->ending = number > 0 ? ENDING_INTERRUPTED
                                            : judge(&watch, supervision, job, &simulation->notes);
    }
    FOR_EACH (follower, watch.followers)
        recording_deinit(&follower->recording);
    arrfree(watch.followers);
    if (simulation->ending == ENDING_STEPS)
        nanosleep(
            &(struct timespec){LAST_COMMIT_NS / NS_PER_SECOND, LAST_COMMIT_NS % NS_PER_SECOND},
            NULL);
    // The sandbox kills the job, with no handler run: one that saves a checkpoint would take time.
    kill(pid, SIGTERM);
    int status = 0;
    waitpid(pid, &status, 0);
    if (!simulation->ending) {
        simulation->status =
            WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
        simulation->ending = status ? ENDING_FAILED : ENDING_FINISHED;
    }
}

bool supervise(const struct supervision *supervision, struct traced_job *job,
               struct simulation *simulation, struct error *error) {
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(AWAITED); i++)
        sigaddset(&signals, AWAITED[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &before);
    pid_t pid = start(supervision, &before, error);
    if (pid > 0)
        see_through(pid, &signals, supervision, job, simulation);
    sigprocmask(SIG_SETMASK, &before, NULL);
    simulator_notes_read(&simulation->notes, supervision->notes_path);
    traced_job_find_traces(job);
    const char **failures = simulation->notes.of_kind[NOTE_FAILED];
    return pid > 0 &&
           (!failures ||
            fail(error,
                 "the job was not started, since its made-up results could not be kept in: %s. To "
                 "run it unguarded, in a copy of your work, give --no-sandbox --allow-network",
                 *failures));
}
