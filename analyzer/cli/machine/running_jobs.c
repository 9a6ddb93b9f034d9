#include "analyzer/cli/machine/running_jobs.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "schema/clock.h"

#define WAIT_SECONDS (INSPECTION_GIL_SECONDS + 10)
#define POLL_US 10000
#define DEEPEST_DESCENDANT 16

static struct inspection *map_page(const char *link) {
    char target[PATH_MAX] = "";
    struct stat status;
    if (readlink(link, target, sizeof target - 1) < 0 ||
        !starts_with(target, "/memfd:" INSPECTION_NAME " "))
        return NULL;
    int file = open(link, O_RDWR | O_CLOEXEC);
    void *page =
        file >= 0 && fstat(file, &status) == 0 && status.st_size == sizeof(struct inspection)
            ? mmap(NULL, sizeof(struct inspection), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
            : MAP_FAILED;
    if (file >= 0)
        close(file);
    return page == MAP_FAILED ? NULL : page;
}

static const char *first_line(const char *path, char *line, int size) {
    FILE *file = fopen(path, "re");
    if (!file || !fgets(line, size, file))
        *line = '\0';
    if (file)
        fclose(file);
    return line;
}

static glob_t matches_of(const char *pattern) {
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    return found;
}

// The writer's thread has descriptors of its own.
static struct inspection *page_of(pid_t pid) {
    char path[PATH_MAX];
    char name[32];
    struct inspection *page = NULL;
    snprintf(path, sizeof path, "/proc/%d/task/*/comm", pid);
    glob_t threads = matches_of(path);
    for (size_t i = 0; i < threads.gl_pathc && !page; i++) {
        const char *comm = threads.gl_pathv[i];
        if (!starts_with(first_line(comm, name, sizeof name), "vramtrace-write"))
            continue;
        snprintf(path, sizeof path, "%.*s/fd/*", (int)(strrchr(comm, '/') - comm), comm);
        glob_t links = matches_of(path);
        for (size_t link = 0; link < links.gl_pathc && !page; link++)
            page = map_page(links.gl_pathv[link]);
        globfree(&links);
    }
    globfree(&threads);
    return page;
}

// What follows the command's name is its state, and then its parent.
static const char *status_of(pid_t pid, char line[static 512]) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    const char *end = strrchr(first_line(path, line, 512), ')');
    return end && strlen(end) > 4 ? end + 2 : "X 0";
}

static bool descends_from(pid_t pid, pid_t ancestor) {
    char line[512];
    for (int i = 0; i < DEEPEST_DESCENDANT && pid > 0 && pid != ancestor; i++)
        pid = (pid_t)strtol(status_of(pid, line) + 2, NULL, 10);
    return pid == ancestor;
}

static void add_job(pid_t pid, struct running_job **jobs) {
    struct running_job job = {.pid = pid, .page = page_of(pid)};
    if (!job.page)
        return;
    memcpy(job.path, job.page->path, sizeof job.path - 1);
    arrput(*jobs, job);
}

static bool shares_our_files(const struct running_job *job, struct error *error) {
    char theirs[PATH_MAX + 32];
    struct stat ours, own;
    snprintf(theirs, sizeof theirs, "/proc/%d/root%s", job->pid, job->path);
    return stat(theirs, &own) != 0 ||
           (stat(job->path, &ours) == 0 && ours.st_ino == own.st_ino &&
            ours.st_dev == own.st_dev) ||
           fail(error, "process %d writes %s inside a container. Run inspect in there", job->pid,
                job->path);
}

bool running_jobs_find(pid_t pid, struct running_job **jobs, struct error *error) {
    if (kill(pid, 0) != 0)
        return errno == EPERM
                   ? fail(error, "process %d is another user's. Only its owner can inspect it", pid)
                   : fail(error, "there is no process %d", pid);
    add_job(pid, jobs);
    glob_t all = *jobs ? (glob_t){0} : matches_of("/proc/[0-9]*");
    for (size_t i = 0; i < all.gl_pathc; i++) {
        pid_t other = (pid_t)strtol(all.gl_pathv[i] + strlen("/proc/"), NULL, 10);
        if (other != pid && descends_from(other, pid))
            add_job(other, jobs);
    }
    globfree(&all);
    FOR_EACH (job, *jobs)
        if (!shares_our_files(job, error))
            return false;
    return *jobs || fail(error,
                         "process %d is not being recorded, or has not used a GPU yet. Start the "
                         "job with analyzer run",
                         pid);
}

void running_jobs_destroy(struct running_job *jobs) {
    FOR_EACH (job, jobs)
        munmap(job->page, sizeof *job->page);
    arrfree(jobs);
}

void running_job_ask(struct running_job *job) {
    job->request = ++job->page->asked;
}

bool running_job_wait(const struct running_job *job, struct error *error) {
    char line[512];
    uint64_t deadline_ns = clock_now() + WAIT_SECONDS * NS_PER_SECOND;
    while ((int32_t)(job->page->answered - job->request) < 0 &&
           !strchr("XZ", *status_of(job->pid, line))) {
        if (clock_now() > deadline_ns)
            return fail(error,
                        "process %d has not answered in %d seconds: it is stopped, or its disk is "
                        "slow. What it has written can be read with analyzer report %s",
                        job->pid, WAIT_SECONDS, job->path);
        usleep(POLL_US);
    }
    return true;
}
