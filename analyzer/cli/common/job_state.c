#include "analyzer/cli/common/job_state.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// A job commits every second, even when it is idle. A network's disk can be far behind.
#define SILENCE_SECONDS 120

// A job that was killed never marks its trace as finished. Its pid may be a container's, so that
// counts only once the file has stopped changing.
enum job_state job_state_of(const struct summary *run, const struct report *report) {
    if (report->is_finished || report->was_stopped)
        return report->is_finished ? JOB_ENDED : JOB_UNRECORDED;
    struct stat status;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    pid_t pid = (pid_t)trace_pid(run->trace);
    bool is_here = pid > 0 && strcmp(host, report->host) == 0;
    bool is_gone = is_here && kill(pid, 0) != 0 && errno == ESRCH;
    if (stat(run->path, &status) != 0)
        return JOB_UNRECORDED;
    if (time(NULL) - status.st_mtime <= (is_gone ? 2 : SILENCE_SECONDS))
        return JOB_RUNNING;
    return is_gone ? JOB_KILLED : JOB_UNRECORDED;
}
