#include "analyzer/sandbox/files/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/basics.h"

const char *path_below(const char *path, const char *folder) {
    if (!folder[1])
        return path[1] ? path : "";
    size_t size = strlen(folder);
    return strncmp(path, folder, size) == 0 && (!path[size] || path[size] == '/') ? path + size
                                                                                  : NULL;
}

bool path_join(char path[PATH_MAX], const char *folder, const char *rest) {
    size_t folder_size = folder[1] || !*rest ? strlen(folder) : 0;
    size_t rest_size = strlen(rest) + 1;
    if (folder_size + rest_size > PATH_MAX)
        return false;
    memmove(path + folder_size, rest, rest_size);
    // NOLINTNEXTLINE(bugprone-not-null-terminated-result): the rest ends it
    memmove(path, folder, folder_size);
    return true;
}

bool path_append(char path[PATH_MAX], const char *name) {
    size_t size = path[1] ? strlen(path) : 0;
    if (size + strlen(name) + 2 > PATH_MAX)
        return false;
    path[size] = '/';
    memcpy(path + size + 1, name, strlen(name) + 1);
    return true;
}

void path_cut_last(char *path) {
    char *slash = strrchr(path, '/');
    slash[slash == path] = '\0';
}

bool path_read_link(const char *link, char target[PATH_MAX]) {
    ssize_t size = readlink(link, target, PATH_MAX - 1);
    target[MAX(size, 0)] = '\0';
    return size > 0;
}

int path_create_folders(const char *path, unsigned mode) {
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT)
        return -errno;
    AUTO_FREE char *part = strdup(path);
    for (char *slash = part; slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(part, mode);
    }
    return mkdir(path, mode) == 0 ? 0 : -errno;
}

static bool copy_data(int file, int copy, off_t size) {
    for (off_t at = 0; (at = lseek(file, at, SEEK_DATA)) >= 0;) {
        off_t end = lseek(file, at, SEEK_HOLE);
        lseek(copy, at, SEEK_SET);
        while (at < end)
            if (sendfile(copy, file, &at, (size_t)(end - at)) <= 0)
                return false;
    }
    return errno == ENXIO && ftruncate(copy, size) == 0;
}

int path_copy_contents(const char *path, int copy) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (file < 0)
        return -errno;
    int result = fstat(file, &status) == 0 && copy_data(file, copy, status.st_size) ? 0 : -errno;
    close(file);
    return result;
}
