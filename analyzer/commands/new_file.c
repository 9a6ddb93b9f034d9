#include "analyzer/commands/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

FILE *new_file_create(const char *path, struct error *error) {
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0)
        return fdopen(file, "w");
    if (errno == EEXIST)
        fail(error, "%s exists already. Remove it, or give -o another name", path);
    else
        fail(error, "cannot create %s: %s", path, strerror(errno));
    return NULL;
}

bool new_file_close(FILE *file, const char *path, bool is_written, struct error *error) {
    bool has_failed = ferror(file);
    if ((fclose(file) != 0 || has_failed) && is_written)
        is_written = fail(error, "cannot write %s: %s", path, strerror(errno));
    if (!is_written)
        unlink(path);
    return is_written;
}
