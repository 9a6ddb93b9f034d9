#include "analyzer/input/files/scratch_file.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "analyzer/base/containers.h"

int scratch_file_create(char path[PATH_MAX], struct error *error) {
    const char *folder = getenv("TMPDIR") ?: "";
    snprintf(path, PATH_MAX, "%s/vramtrace-XXXXXX", *folder ? folder : "/tmp");
    int file = mkstemp(path);
    if (file < 0)
        fail(error, "cannot create %s: %s. Set TMPDIR", path, strerror(errno));
    return file;
}

bool scratch_file_copy(struct stream *stream, char path[PATH_MAX], struct error *error) {
    int file = scratch_file_create(path, error);
    if (file < 0)
        return false;
    AUTO_FREE char *bytes = resize_memory(NULL, MIB);
    bool is_written = true;
    for (size_t size; is_written && (size = stream_read(stream, bytes, MIB));)
        is_written = write(file, bytes, size) == (ssize_t)size ||
                     fail(error, "there is no room to unpack into %s. Set TMPDIR", path);
    close(file);
    if (!is_written)
        unlink(path);
    return is_written;
}
