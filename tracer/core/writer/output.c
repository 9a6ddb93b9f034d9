#include "tracer/core/writer/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "schema/basics.h"
#include "schema/clock.h"
#include "schema/file_names.h"
#include "schema/old_traces.h"
#include "schema/trace_identity.h"
#include "schema/trace_writer.h"
#include "schema/variables.h"
#include "tracer/core/warn.h"

// Containers reuse the same pids, so even a name with the pid in it can be taken.
#define MAX_NAMES_TRIED 10000
// In /proc/self/stat, counting from the command's name.
#define FIELDS_BEFORE_START_TIME 20

static char wanted[PATH_MAX];
static bool wanted_fits;
static char fallback[PATH_MAX];
static char list_path[PATH_MAX];

static const char *setting(const char *variable, const char *otherwise) {
    const char *value = getenv(variable);
    return value && *value ? value : otherwise;
}

void output_init(void) {
    const char *pattern = setting(VARIABLE_OUTPUT, DEFAULT_OUTPUT);
    size_t used = 0;
    if (pattern[0] != '/' && getcwd(wanted, sizeof wanted - 2)) {
        used = strlen(wanted);
        wanted[used++] = '/';
    }
    wanted_fits = file_name_expand(pattern, wanted + used, sizeof wanted - used);
    snprintf(fallback, sizeof fallback, "%s/vramtrace-%d.db", setting("TMPDIR", "/tmp"), getpid());
    snprintf(list_path, sizeof list_path, "%s", setting(VARIABLE_LIST, ""));
}

// In one write, so that a job that is killed as it starts leaves a trace that opens.
static int fill(int file, const char *path, const void *blank, size_t size) {
    ssize_t written = write(file, blank, size);
    int cause = written == (ssize_t)size ? 0 : written < 0 ? errno : ENOSPC;
    close(file);
    if (cause)
        unlink(path);
    return cause;
}

// trace.db, then trace.PID.db, then trace.PID-2.db and so on. Returns an errno.
static int create_near(const char *name, char path[PATH_MAX]) {
    size_t size;
    AUTO_FREE void *blank = trace_blank(&size);
    if (!blank)
        return ENOMEM;
    const char *dot = strrchr(name, '.');
    if (!dot || strchr(dot, '/'))
        dot = name + strlen(name);
    for (int attempt = 0; attempt < MAX_NAMES_TRIED; attempt++) {
        char infix[32] = "";
        if (attempt == 1)
            snprintf(infix, sizeof infix, ".%d", getpid());
        else if (attempt)
            snprintf(infix, sizeof infix, ".%d-%d", getpid(), attempt);
        if (snprintf(path, PATH_MAX, "%.*s%s%s", (int)(dot - name), name, infix, dot) >= PATH_MAX)
            return ENAMETOOLONG;
        int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (file >= 0)
            return fill(file, path, blank, size);
        if (errno != EEXIST)
            return errno;
    }
    return EEXIST;
}

static void add_to_list(const char *path) {
    int list = *list_path ? open(list_path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (list < 0)
        return;
    if (write(list, path, strlen(path) + 1) < 0)
        warn("cannot tell `vramtrace run` about %s: %s", path, strerror(errno));
    close(list);
}

void output_decline(void) {
    add_to_list("");
}

// Under `run`, when that began; otherwise when this process did. A trace that was written since is
// of this same run.
static uint64_t start_of_run(void) {
    const char *given = getenv(VARIABLE_RUN_START);
    if (given)
        return strtoull(given, NULL, 10);
    char text[1024] = "";
    int file = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    bool is_read = file >= 0 && read(file, text, sizeof text - 1) > 0;
    if (file >= 0)
        close(file);
    const char *field = is_read ? strrchr(text, ')') : NULL;
    for (int i = 0; field && i < FIELDS_BEFORE_START_TIME; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 0;
    // It is rounded down to a tick.
    uint64_t since_boot =
        (strtoull(field, NULL, 10) + 1) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    return clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) + since_boot;
}

const char *output_create(void) {
    static char path[PATH_MAX];
    if (trace_name_is_special(wanted)) {
        warn("%s is not a regular file, so nothing is recorded", wanted);
        return NULL;
    }
    if (wanted_fits)
        old_trace_set_aside(wanted, start_of_run());
    int cause = wanted_fits ? create_near(wanted, path) : ENAMETOOLONG;
    if (cause && create_near(fallback, path) != 0) {
        warn("cannot create %s: %s. Nothing is recorded; set " VARIABLE_OUTPUT, wanted,
             strerror(cause));
        return NULL;
    }
    if (cause)
        warn("cannot create %s: %s. Writing %s instead", wanted, strerror(cause), path);
    else if (strcmp(path, wanted) != 0)
        warn("%s exists. Writing %s instead", wanted, path);
    add_to_list(path);
    return path;
}
