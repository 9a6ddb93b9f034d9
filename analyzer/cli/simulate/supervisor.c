#include "analyzer/cli/simulate/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/escape.h"
#include "analyzer/base/exit_status.h"
#include "analyzer/base/meter.h"
#include "analyzer/cli/common/program_name.h"
#include "analyzer/cli/simulate/process_tree.h"
#include "analyzer/engine/recording.h"
#include "schema/clock.h"

#define POLL_SECONDS 1
#define PROGRESS_NS (10 * NS_PER_SECOND)
#define STALLED_NS (30 * 60 * NS_PER_SECOND)
// A job whose loops are not followed is given up after so much, but not before this time is up.
#define MOST_STEPS 5000
#define MOST_WORK 20000000
#define LEAST_PATIENCE_NS (60 * NS_PER_SECOND)
// Or once it has taken this many times the card.
#define FAR_OVER 8
// Fewer repeats in a trace may be the layers of one step.
#define MOST_LAYERS 256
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

// All the job's processes together.
struct progress {
    uint64_t work;
    uint64_t steps; // as the trace shows them
    uint64_t peak;  // on one card
};

struct watch {
    struct follower *followers;
    struct progress last;
    uint64_t start_ns;
    uint64_t last_work_ns;
    uint64_t last_line_ns;
};

static void add_progress(struct follower *follower, const char *path, struct progress *progress) {
    if (!recording_follow(&follower->recording, path, (struct engine_options){0},
                          POLL_SECONDS * NS_PER_SECOND, &follower->is_behind, &(struct error){0}))
        return;
    const struct summary *run = follower->recording.summary;
    progress->work += run->work;
    if (loop_has_steps(run->loops))
        progress->steps = MAX(progress->steps, run->loops->steps);
    for (size_t i = 0; i < TRACE_MAX_DEVICES; i++)
        progress->peak = MAX(progress->peak, run->devices[i].peak_allocated);
}

// In lines of its own, since the job writes to the same terminal.
static void show_progress(struct watch *watch, const struct simulation *simulation) {
    if (clock_now() - watch->last_line_ns < PROGRESS_NS || !meter_is_wanted())
        return;
    watch->last_line_ns = clock_now();
    AUTO_FREE char *phase = escape_for_terminal(
        !watch->last.work ? "the job has not used the card yet"
        : clock_now() - watch->last_work_ns > PROGRESS_NS / 2 &&
                !starts_with(first_note(&simulation->last_progress, NOTE_PHASE) ?: "", "reading")
            ? "the job is busy on the host, or waiting"
            : first_note(&simulation->last_progress, NOTE_PHASE) ?: "the job is running");
    fprintf(stderr, "%s: %s; %s step%s run; the peak so far is %s\n", program_name(), phase,
            as_count(watch->last.steps).text, plural(watch->last.steps),
            as_bytes((double)watch->last.peak).text);
}

// A PyTorch job follows its own loops, and says when it is to be stopped. Here any other is given
// up, and that never leads to "Fits" unless the steps that the user asked about have been run.
static enum ending judge(const struct watch *watch, const struct supervision *supervision,
                         const struct simulation *simulation) {
    const struct simulator_notes *notes = &simulation->notes;
    const char *stop = first_note(notes, NOTE_STOPPED);
    if (stop)
        return starts_with(stop, "steps")    ? ENDING_STEPS
               : notes->of_kind[NOTE_GROWTH] ? ENDING_GROWING
                                             : ENDING_SETTLED;
    struct progress now = watch->last;
    bool is_followed = notes->of_kind[NOTE_FOLLOWED];
    if (supervision->steps && !is_followed && now.steps > MAX(supervision->steps, MOST_LAYERS))
        return ENDING_STEPS;
    if (clock_now() - watch->last_work_ns > STALLED_NS)
        return ENDING_STALLED;
    bool is_long = is_followed
                       ? now.work > MOST_WORK && !supervision->runs_whole_loops
                       : !supervision->steps && (now.steps > MOST_STEPS || now.work > MOST_WORK);
    bool is_far_over = !is_followed && now.peak > FAR_OVER * (uint64_t)simulation->card.offered &&
                       now.steps > MOST_LAYERS;
    return is_far_over                                                    ? ENDING_GROWING
           : is_long && clock_now() - watch->start_ns > LEAST_PATIENCE_NS ? ENDING_SETTLED
                                                                          : ENDING_NONE;
}

static void look(struct watch *watch, const struct supervision *supervision, struct traced_job *job,
                 struct simulation *simulation) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.now", supervision->notes_path);
    simulator_notes_read(&simulation->last_progress, path);
    simulator_notes_read(&simulation->notes, supervision->notes_path);
    traced_job_find_traces(job);
    EXTEND(watch->followers, arrlenu(job->traces));
    struct progress now = {0};
    for (size_t i = 0; i < arrlenu(job->traces); i++)
        add_progress(&watch->followers[i], job->traces[i], &now);
    // A job that has not come to the card may be downloading.
    if (now.work != watch->last.work || !now.work)
        watch->last_work_ns = clock_now();
    watch->last = now;
    show_progress(watch, simulation);
    simulation->ending = judge(watch, supervision, simulation);
}

static bool has_ended(pid_t pid) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

static void see_through(pid_t pid, const sigset_t *signals, const struct supervision *supervision,
                        struct traced_job *job, struct simulation *simulation) {
    struct watch watch = {.start_ns = clock_now(), .last_line_ns = clock_now()};
    while (!simulation->ending && !has_ended(pid)) {
        int number = sigtimedwait(signals, NULL, &(struct timespec){.tv_sec = POLL_SECONDS});
        if (number < 0) {
            int64_t host_bytes = process_tree_bytes(pid);
            simulation->host_bytes = MAX(simulation->host_bytes, host_bytes);
            look(&watch, supervision, job, simulation);
        } else if (number != SIGCHLD) {
            simulation->ending = ENDING_INTERRUPTED;
        }
    }
    FOR_EACH (follower, watch.followers)
        recording_deinit(&follower->recording);
    arrfree(watch.followers);
    if (simulation->ending)
        nanosleep(
            &(struct timespec){LAST_COMMIT_NS / NS_PER_SECOND, LAST_COMMIT_NS % NS_PER_SECOND},
            NULL);
    // The sandbox kills the job, with no handler run: one that saves a checkpoint would take time.
    kill(pid, SIGTERM);
    int status = 0;
    waitpid(pid, &status, 0);
    if (!simulation->ending) {
        simulation->status = status_as_shell(status);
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
