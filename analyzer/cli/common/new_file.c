#include "analyzer/cli/common/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"
#include "schema/trace_identity.h"

static struct stat *inputs;

static bool is_input(const struct stat *status) {
    FOR_EACH (input, inputs)
        if (input->st_dev == status->st_dev && input->st_ino == status->st_ino)
            return true;
    return false;
}

void new_file_spare(const char *input) {
    struct stat status;
    if ((strcmp(input, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(input, &status)) == 0 &&
        S_ISREG(status.st_mode) && !is_input(&status))
        arrput(inputs, status);
}

static bool is_stream(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode));
}

static FILE *open_file(const char *path, bool may_replace, struct error *error) {
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && (is_input(&status) || trace_check_identity(path, &(struct error){0}))) {
        fail(error, "%s exists already, and is %s. Choose another name", path,
             is_input(&status) ? "one of the inputs" : "a trace");
        return NULL;
    }
    int flags = may_replace || is_stream(path) ? O_TRUNC : O_EXCL;
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600);
    if (file >= 0)
        return fdopen(file, "w");
    if (errno == EEXIST)
        fail(error, "%s exists already. Remove it, or choose another name", path);
    else
        fail(error, "cannot create %s: %s", path, strerror(errno));
    return NULL;
}

FILE *new_file_create(const char *path, struct error *error) {
    return open_file(path, false, error);
}

FILE *new_file_create_database(const char *path, struct error *error) {
    if (!is_stream(path))
        return new_file_create(path, error);
    fail(error, "%s is not a regular file, which a database needs. Choose another name", path);
    return NULL;
}

FILE *new_file_replace(const char *path, const char *ending, struct error *error) {
    if (!path || strcmp(path, "-") == 0)
        return stdout;
    struct stat status;
    bool holds_nothing = stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || !status.st_size);
    return open_file(path, holds_nothing || ends_with(path, ending), error);
}

bool new_file_close(FILE *file, const char *path, bool is_written, struct error *error) {
    if (file == stdout)
        return is_written;
    struct stat status;
    bool is_plain = lstat(path, &status) == 0 && S_ISREG(status.st_mode);
    bool has_failed = ferror(file);
    if ((fclose(file) != 0 || has_failed) && is_written)
        is_written = fail(error, "cannot write %s: %s", path, strerror(errno));
    if (!is_written && is_plain)
        unlink(path);
    return is_written;
}
