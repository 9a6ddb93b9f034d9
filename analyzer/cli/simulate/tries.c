#include "analyzer/cli/simulate/tries.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/exit_status.h"
#include "analyzer/input/files/scratch_file.h"

#define MOST_AT_ONCE 4
// Of the output of a job that failed.
#define SHOWN_BYTES 4096

static const int AWAITED[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

size_t tries_at_once(const struct runner *runner) {
    cpu_set_t cores;
    struct rusage earlier;
    if (runner->is_serial || sched_getaffinity(0, sizeof cores, &cores) != 0 ||
        getrusage(RUSAGE_CHILDREN, &earlier) != 0)
        return 1;
    uint64_t room = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 2;
    size_t by_memory = room / ((uint64_t)earlier.ru_maxrss * KIB + 1);
    return MAX(MIN(MIN((size_t)CPU_COUNT(&cores), by_memory), MOST_AT_ONCE), 1);
}

// A file with no name; or -1.
static int open_scratch(struct error *error) {
    char path[PATH_MAX];
    int file = scratch_file_create(path, error);
    if (file >= 0)
        unlink(path);
    return file;
}

static yajl_val read_answer(int file) {
    off_t size = lseek(file, 0, SEEK_END);
    if (size <= 0)
        return NULL;
    AUTO_FREE char *text = zeroed_array((size_t)size + 1, 1);
    return pread(file, text, (size_t)size, 0) == size
               ? json_parse(text, (size_t)size, &(struct error){0})
               : NULL;
}

static size_t read_end_of(int log, char text[SHOWN_BYTES]) {
    ssize_t size =
        pread(log, text, SHOWN_BYTES, MAX(lseek(log, 0, SEEK_END) - (off_t)SHOWN_BYTES, 0));
    return (size_t)MAX(size, 0);
}

void try_show_output(const struct try *try) {
    char text[SHOWN_BYTES];
    fwrite(text, 1, read_end_of(try->log, text), stderr);
}

struct child {
    pid_t pid; // 0 once it has ended
    int answer;
    struct error error;
};

static void start(const struct runner *runner, struct try *try, size_t slot, struct child *child,
                  const sigset_t *mask) {
    child->answer = open_scratch(&child->error);
    try->log = open_scratch(&child->error);
    try->status = EXIT_UNUSABLE;
    pid_t pid = *child->error.message ? 0 : fork();
    if (pid == 0 && !*child->error.message) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        sigprocmask(SIG_SETMASK, mask, NULL);
        dup2(child->answer, STDOUT_FILENO);
        dup2(try->log, STDERR_FILENO);
        int status = runner->simulate(runner->context, try, slot, &child->error);
        fflush(NULL);
        _exit(status);
    }
    if (pid < 0)
        fail(&child->error, "cannot start the job: %s", strerror(errno));
    child->pid = MAX(pid, 0);
}

// A Ctrl-C ends the runs, and we go on to say what is known.
static void wait_for(struct runner *runner, struct try *tries, struct child *children, size_t count,
                     const sigset_t *signals) {
    for (;;) {
        size_t running = 0;
        for (size_t i = 0; i < count; i++) {
            int status;
            if (children[i].pid && waitpid(children[i].pid, &status, WNOHANG) > 0) {
                tries[i].status = status_as_shell(status);
                children[i].pid = 0;
            }
            running += children[i].pid != 0;
        }
        int number = running ? sigwaitinfo(signals, NULL) : 0;
        if (!running)
            return;
        if (number < 0 || number == SIGCHLD)
            continue;
        runner->is_interrupted = true;
        for (size_t i = 0; i < count; i++)
            if (children[i].pid)
                kill(children[i].pid, SIGTERM);
    }
}

static void run_together(struct runner *runner, struct try *tries, size_t count) {
    struct child *children = mmap(NULL, count * sizeof *children, PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (children == MAP_FAILED)
        abort();
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(AWAITED); i++)
        sigaddset(&signals, AWAITED[i]);
    fflush(NULL);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &before);
    for (size_t i = 0; i < count; i++)
        start(runner, &tries[i], i, &children[i], &before);
    wait_for(runner, tries, children, count, &signals);
    // A terminal's signal comes to the runs too, and they may have ended before we saw it.
    for (int number; (number = sigtimedwait(&signals, NULL, &(struct timespec){0})) > 0;)
        runner->is_interrupted |= number != SIGCHLD;
    sigprocmask(SIG_SETMASK, &before, NULL);
    for (size_t i = 0; i < count; i++) {
        tries[i].answer = read_answer(children[i].answer);
        tries[i].error = children[i].error;
        close(children[i].answer);
    }
    munmap(children, count * sizeof *children);
}

static bool lost_its_port(const struct try *try) {
    static const char WORDS[] = "ddress already in use";
    char text[SHOWN_BYTES];
    return !try_has_verdict(try) && memmem(text, read_end_of(try->log, text), WORDS, strlen(WORDS));
}

void tries_run(struct runner *runner, struct try *tries, size_t count) {
    run_together(runner, tries, count);
    for (size_t i = 0; i < count && count > 1 && !runner->is_interrupted; i++) {
        if (lost_its_port(&tries[i])) {
            runner->is_serial = true;
            try_deinit(&tries[i]);
            run_together(runner, &tries[i], 1);
        }
    }
}

void try_deinit(struct try *try) {
    yajl_tree_free(try->answer);
    try->answer = NULL;
    close(try->log);
}

bool try_has_verdict(const struct try *try) {
    const char *ending = YAJL_GET_STRING(json_get(json_get(try->answer, "simulation"), "ending"));
    return ending && (try->status == EXIT_DONE || try->status == EXIT_FAULT) &&
           strcmp(ending, "interrupted") != 0;
}

int64_t answer_figure(yajl_val answer, const char *group, const char *key) {
    return json_integer_at(group ? json_get(answer, group) : answer, key);
}
