#include "analyzer/diagnose/evidence/ending.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "schema/basics.h"

static const char *const SIGNAL_NAMES[] = {
    [SIGHUP] = "SIGHUP",   [SIGINT] = "SIGINT",   [SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL",
    [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE",   [SIGKILL] = "SIGKILL",
    [SIGUSR1] = "SIGUSR1", [SIGSEGV] = "SIGSEGV", [SIGUSR2] = "SIGUSR2", [SIGPIPE] = "SIGPIPE",
    [SIGALRM] = "SIGALRM", [SIGTERM] = "SIGTERM", [SIGXCPU] = "SIGXCPU"};

static const char *stop_of(const struct summary *run) {
    return trace_run_value(run->trace, RUN_STOPPED) ?: "";
}

static bool is_open(const struct summary *run) {
    return !trace_run_value(run->trace, RUN_FINISHED) && !*stop_of(run) &&
           !run->contents.is_simulation;
}

// A tracer that could no longer write leaves the same trace as a job that was killed, so only `run`
// can be sure.
bool was_killed(const struct summary *run) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    pid_t pid = (pid_t)trace_pid(run->trace);
    return trace_run_value(run->trace, RUN_KILLED) ||
           (is_open(run) && !run->losses.missing_bytes && pid > 0 &&
            strcmp(host, trace_run_value(run->trace, RUN_HOST) ?: "") == 0 && kill(pid, 0) != 0 &&
            errno == ESRCH);
}

void ending_explain(const struct summary *run, struct report *report) {
    // Whoever follows a job says by itself what has become of it.
    if (!was_killed(run) || run->contents.is_followed ||
        (report->has_oom && !trace_run_value(run->trace, RUN_KILLED)))
        return;
    struct texts *texts = &report->texts;
    size_t number = strtoul(trace_run_value(run->trace, RUN_KILLED) ?: "", NULL, 10);
    const char *name = number < COUNT_OF(SIGNAL_NAMES) ? SIGNAL_NAMES[number] : NULL;
    const char *ending = !number ? "The job was killed by a signal, or its recording broke off."
                                 : text_format(texts, "The job was killed by %s.",
                                               name ?: text_format(texts, "signal %zu", number));
    report->headline = report->has_oom ? text_format(texts, "%s %s", report->headline, ending)
                                       : text_format(texts, "%s %s", ending, report->headline);
}

const char *why_not_whole(const struct summary *run) {
    if (run->losses.missing_bytes || trace_run_value(run->trace, RUN_CUT))
        return "the file is cut short";
    if (run->losses.damaged_chunks || run->losses.damaged_events)
        return "the file is damaged";
    if (run->counts.of_kind[EVENT_GAP])
        return "events were lost while recording";
    if (*stop_of(run) && strcmp(stop_of(run), STOPPED_BY_EXEC) != 0)
        return "recording stopped while the job went on";
    if (!is_open(run))
        return NULL;
    return was_killed(run) ? "the job was killed, or its recording broke off"
                           : "the trace was not closed: the job is still running, or was killed";
}
