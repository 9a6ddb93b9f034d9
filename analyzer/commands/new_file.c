#include "analyzer/commands/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/support/text.h"

static FILE *open_file(const char *path, int flags, struct error *error) {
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
    return open_file(path, O_EXCL, error);
}

FILE *new_file_replace(const char *path, const char *ending, struct error *error) {
    if (!path || strcmp(path, "-") == 0)
        return stdout;
    struct stat status;
    bool holds_nothing = stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || !status.st_size);
    return open_file(path, holds_nothing || ends_with(path, ending) ? O_TRUNC : O_EXCL, error);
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
