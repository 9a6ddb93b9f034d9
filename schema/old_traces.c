#include "schema/old_traces.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "schema/basics.h"
#include "schema/trace_identity.h"
#include "schema/trace_reader.h"

// A job commits every second, even when it is idle. A network's disk can be far behind.
#define SILENCE_SECONDS 120

static bool may_be_written(const char *path, time_t last_write) {
    struct trace *trace = trace_open(path, &(struct error){0});
    if (!trace)
        return false;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    pid_t pid = (pid_t)trace_pid(trace);
    bool is_here = pid > 0 && strcmp(host, trace_run_value(trace, RUN_HOST) ?: "") == 0;
    bool is_closed = trace_run_value(trace, RUN_FINISHED) || trace_run_value(trace, RUN_KILLED);
    trace_close(trace);
    if (is_closed)
        return false;
    return is_here ? pid != getpid() && (kill(pid, 0) == 0 || errno == EPERM)
                   : time(NULL) - last_write < SILENCE_SECONDS;
}

// NFS cannot rename without replacing.
static bool move_unless_taken(const char *from, const char *to) {
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0 ||
           (errno == EINVAL && link(from, to) == 0 && unlink(from) == 0);
}

// The new name follows from the old file, so only the first process to try can take it.
void old_trace_set_aside(const char *path, uint64_t before_unix_ns) {
    struct stat status;
    struct tm date;
    if (lstat(path, &status) != 0 ||
        (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec >=
            before_unix_ns ||
        !trace_check_identity(path, &(struct error){0}) || may_be_written(path, status.st_mtime) ||
        !gmtime_r(&status.st_mtime, &date))
        return;
    char time_text[32];
    char aside[PATH_MAX];
    const char *dot = strrchr(path, '.');
    dot = dot && !strchr(dot, '/') ? dot : path + strlen(path);
    strftime(time_text, sizeof time_text, "%Y%m%d-%H%M%S", &date);
    if (snprintf(aside, sizeof aside, "%.*s" OLD_TRACE_MARK "%s.%03ld%s", (int)(dot - path), path,
                 time_text, status.st_mtim.tv_nsec / (long)NS_PER_MS, dot) >= PATH_MAX ||
        !move_unless_taken(path, aside))
        return;
    static const char *const COMPANIONS[] = {"-journal", "-wal", "-shm"};
    for (size_t i = 0; i < COUNT_OF(COMPANIONS); i++) {
        char from[PATH_MAX + 16];
        char to[PATH_MAX + 16];
        snprintf(from, sizeof from, "%s%s", path, COMPANIONS[i]);
        snprintf(to, sizeof to, "%s%s", aside, COMPANIONS[i]);
        move_unless_taken(from, to);
    }
}
