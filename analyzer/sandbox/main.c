// Runs a simulated job so that nothing it does gets out. `simulate` starts it, and ends it with
// SIGTERM; docs/architecture.md says how it works. It exits with the job's status.
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/exit_status.h"
#include "analyzer/sandbox/base/notes.h"
#include "analyzer/sandbox/base/settings.h"
#include "analyzer/sandbox/files/file_calls.h"
#include "analyzer/sandbox/files/lookup.h"
#include "analyzer/sandbox/files/room.h"
#include "analyzer/sandbox/network/downloads.h"
#include "analyzer/sandbox/network/socket_calls.h"
#include "analyzer/sandbox/network/tls.h"
#include "analyzer/sandbox/process/filter.h"
#include "analyzer/sandbox/process/monitor.h"
#include "analyzer/sandbox/process/rights.h"
#include "analyzer/sandbox/process/signal_calls.h"

static const struct option OPTIONS[] = {
    {"scratch", required_argument, NULL, 's'},
    {"notes", required_argument, NULL, 'n'},
    {"keep", required_argument, NULL, 'k'},
    {"downloads", required_argument, NULL, 'd'},
    {"staging", required_argument, NULL, 't'}, // for the last --downloads
    {"hold", required_argument, NULL, 'h'},    // a descriptor that is ours, and not the job's
    {"keep-all", no_argument, NULL, 'K'},
    {"allow-network", no_argument, NULL, 'N'},
    {0}};

static volatile pid_t job;

static bool take_option(int option) {
    const char *path = strchr("skdt", option) ? realpath(optarg, NULL) : "";
    settings.scratch = option == 's' ? path : settings.scratch;
    settings.notes = option == 'n' ? optarg : settings.notes;
    settings.keeps_all_files |= option == 'K';
    settings.allows_network |= option == 'N';
    if (option == 'k')
        arrput(settings.kept, path);
    if (option == 'd')
        arrput(settings.downloads, ((struct download_folder){path, NULL}));
    if (option == 't' && settings.downloads)
        arrlast(settings.downloads).staging = path;
    if (option == 'h')
        fcntl((int)strtol(optarg, NULL, 10), F_SETFD, FD_CLOEXEC);
    return path && option != '?';
}

static bool is_guarded(void) {
    return !settings.keeps_all_files || !settings.allows_network;
}

static _Noreturn void give_up(const char *step, int cause, const char *remedy) {
    note("failed", "cannot %s: %s. %s", step, strerror(cause), remedy);
    if (job > 0)
        kill(job, SIGKILL);
    _exit(EXIT_UNUSABLE);
}

static void prepare(void) {
    lookup_outputs();
    room_init();
    int result = view_init();
    if (result)
        give_up("create a folder for the job's files", -result, "Set TMPDIR to one with room");
    if (!settings.allows_network && !tls_init())
        give_up("write a certificate for the job's downloads", errno,
                "Set TMPDIR to a folder with room");
    filter_add(SIGNAL_CALLS);
    if (!settings.keeps_all_files)
        filter_add(FILE_CALLS);
    // With the network open, a socket's path must still be found in the job's view.
    filter_add(SOCKET_CALLS);
}

static void confine(void) {
    if (!settings.allows_network) {
        tls_set_variables();
        // Xet's client would not trust our certificate. The Hub serves the same files without it.
        setenv("HF_HUB_DISABLE_XET", "1", true);
    }
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    rights_drop_capabilities();
    if (!settings.keeps_all_files) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        rights_restrict_writes();
    }
    int result = filter_load();
    if (result)
        give_up("load a seccomp filter", -result, "The kernel needs CONFIG_SECCOMP_FILTER");
}

// In a group of its own, which it may signal as a whole.
static _Noreturn void become_job(char **command, int start, const sigset_t *mask) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (read(start, &(char){0}, 1) != 1)
        _exit(EXIT_UNUSABLE);
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (is_guarded())
        confine();
    execv(*command, command);
    perror(*command);
    _exit(EXIT_NOT_FOUND);
}

static void end_job(int signal_number) {
    (void)signal_number;
    if (job > 0)
        kill(job, SIGKILL);
}

static void start_job(char **command, const sigset_t *mask) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0 || (job = fork()) < 0)
        give_up("start the job", errno, "Close some programs");
    if (!job) {
        close(ends[1]);
        become_job(command, ends[0], mask);
    }
    if (is_guarded() && !monitor_attach(job))
        give_up("trace the job's system calls", errno,
                "That takes ptrace: the sysctl kernel.yama.ptrace_scope must be 0 or 1, a "
                "container's seccomp profile must allow it, as Docker's own does, and vramtrace "
                "must not itself be under a debugger");
    if (write(ends[1], "", 1) != 1)
        give_up("start the job", errno, "Try again");
}

int main(int argc, char **argv) {
    sigset_t ours;
    sigset_t before;
    sigemptyset(&ours);
    sigaddset(&ours, SIGTERM);
    sigprocmask(SIG_BLOCK, &ours, &before);
    bool is_understood = true;
    for (int option; (option = getopt_long(argc, argv, "+", OPTIONS, NULL)) != -1;)
        is_understood &= take_option(option);
    if (!is_understood || !settings.scratch || !settings.notes || optind == argc) {
        fputs("This program is started by `vramtrace simulate`.\n", stderr);
        return EXIT_UNUSABLE;
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prepare();
    start_job(argv + optind, &before);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTERM, end_job);
    sigprocmask(SIG_UNBLOCK, &ours, NULL);
    int status = monitor_run(job);
    job = 0;
    monitor_end_all();
    downloads_land();
    // Not exit(): the proxy's threads may still be running.
    _exit(status_as_shell(status));
}
