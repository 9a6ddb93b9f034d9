#include "analyzer/input/files/steady_copy.h"

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "analyzer/input/files/scratch_file.h"
#include "schema/basics.h"
#include "schema/trace_identity.h"

#define TRIES 20
// A job commits every second, so one that has not for this long has ended.
#define SILENCE_SECONDS 600

static bool copy_file(const char *path, char copy[PATH_MAX], struct error *error) {
    struct stream *stream = stream_open(path, error);
    bool is_copied = stream && scratch_file_copy(stream, copy, error);
    stream_close(stream, &(struct error){0});
    return is_copied;
}

static bool has_changed(const char *path, const struct stat *before) {
    struct stat now;
    return stat(path, &now) != 0 || now.st_size != before->st_size ||
           memcmp(&now.st_mtim, &before->st_mtim, sizeof now.st_mtim) != 0;
}

// With its journal, a copy from the middle of a commit can be mended like the original.
static struct trace *try_unlocked(const char *path, bool *has_moved, struct error *error) {
    char copy[PATH_MAX];
    char journal[PATH_MAX + 16];
    char journal_copy[PATH_MAX];
    struct stat before;
    *has_moved = false;
    if (stat(path, &before) != 0 || !copy_file(path, copy, error))
        return NULL;
    snprintf(journal, sizeof journal, "%s-journal", path);
    bool has_journal =
        trace_has_journal(path) && copy_file(journal, journal_copy, &(struct error){0});
    snprintf(journal, sizeof journal, "%s-journal", copy);
    if (has_journal && rename(journal_copy, journal) != 0)
        unlink(journal_copy);
    *has_moved = has_changed(path, &before);
    struct trace *trace = *has_moved ? NULL : trace_open(copy, error);
    unlink(copy);
    unlink(journal);
    return trace;
}

static struct trace *open_unlocked(const char *path, struct error *error) {
    struct trace *trace = NULL;
    bool has_moved = true;
    for (int i = 0; i < TRIES && has_moved; i++)
        trace = try_unlocked(path, &has_moved, error);
    if (has_moved)
        fail(error, "%s keeps changing, and its filesystem has no locks. Read it when the job ends",
             path);
    return trace;
}

static bool may_be_folding(const struct trace *trace, const char *path) {
    struct stat status;
    uint64_t budget = strtoull(trace_run_value(trace, RUN_BUDGET) ?: "0", NULL, 10);
    return budget && !trace_run_value(trace, RUN_FINISHED) && stat(path, &status) == 0 &&
           time(NULL) - status.st_mtime < SILENCE_SECONDS &&
           ((uint64_t)status.st_size > budget / 2 || budget < 64 * MIB);
}

struct trace *trace_open_steady(const char *path, struct error *error) {
    if (trace_check_identity(path, error) && !trace_locks_work(path))
        return open_unlocked(path, error);
    struct trace *trace = trace_open(path, error);
    if (!trace || !may_be_folding(trace, path))
        return trace;
    char copy[PATH_MAX];
    int file = scratch_file_create(copy, error);
    struct trace *steady =
        file >= 0 && trace_save(trace, copy, error) ? trace_open(copy, error) : NULL;
    if (file >= 0) {
        close(file);
        unlink(copy);
    }
    trace_close(trace);
    return steady;
}
