#include "schema/trace_identity.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/basics.h"
#include "schema/tables.h"

// From SQLite's description of its file format.
static const char SQLITE_MAGIC[] = "SQLite format 3";
enum {
    HEADER_BYTES = 100,
    PAGE_SIZE_OFFSET = 16,
    READ_VERSION_OFFSET = 19,
    READ_VERSION_WITH_LOG = 2,
    PAGE_COUNT_OFFSET = 28,
    USER_VERSION_OFFSET = 60,
    APPLICATION_ID_OFFSET = 68
};

static uint32_t word_at(const uint8_t *header, size_t offset) {
    uint32_t word;
    memcpy(&word, header + offset, sizeof word);
    return be32toh(word);
}

bool trace_header_is_ours(const void *header, size_t size) {
    return size >= HEADER_BYTES && memcmp(header, SQLITE_MAGIC, sizeof SQLITE_MAGIC) == 0 &&
           word_at(header, APPLICATION_ID_OFFSET) == TRACE_APPLICATION_ID;
}

bool trace_has_journal(const char *path) {
    char journal[PATH_MAX + 16];
    snprintf(journal, sizeof journal, "%s-journal", path);
    return access(journal, F_OK) == 0;
}

static bool check_header(const char *path, const uint8_t *header, size_t header_bytes,
                         struct error *error) {
    if (memcmp(header, SQLITE_MAGIC, MIN(header_bytes, sizeof SQLITE_MAGIC)) != 0)
        return fail(error, "%s is not a vramtrace trace: it is not an SQLite database", path);
    if (header_bytes < HEADER_BYTES)
        return fail(error, "%s is truncated: it ends inside its header. Copy it again", path);
    if (word_at(header, APPLICATION_ID_OFFSET) != TRACE_APPLICATION_ID)
        return fail(error, "%s is not a vramtrace trace: it is another program's SQLite database",
                    path);
    uint32_t version = word_at(header, USER_VERSION_OFFSET);
    if (version > TRACE_FORMAT_VERSION)
        return fail(error, "%s has trace format %u, newer than this release's %d. Update vramtrace",
                    path, version, TRACE_FORMAT_VERSION);
    return true;
}

// Returns how many bytes there were, or -1 with errno set.
static ssize_t read_header(const char *path, uint8_t header[HEADER_BYTES]) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? -1 : read(file, header, HEADER_BYTES);
    int cause = errno;
    if (file >= 0)
        close(file);
    errno = cause;
    return size;
}

bool trace_check_journal(const char *path, struct error *error) {
    static const uint8_t ENDS_A_NAME[] = {0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7};
    char journal[PATH_MAX + 16];
    snprintf(journal, sizeof journal, "%s-journal", path);
    struct stat status;
    if (lstat(journal, &status) != 0)
        return true;
    uint8_t end[sizeof ENDS_A_NAME] = {0};
    int file = S_ISREG(status.st_mode) ? open(journal, O_RDONLY | O_CLOEXEC) : -1;
    bool names_file = file >= 0 &&
                      pread(file, end, sizeof end, status.st_size - (off_t)sizeof end) > 0 &&
                      memcmp(end, ENDS_A_NAME, sizeof end) == 0;
    if (file >= 0)
        close(file);
    return (S_ISREG(status.st_mode) && !names_file) ||
           fail(error, "%s is not a journal that the tracer wrote. Remove it", journal);
}

bool trace_writes_ahead(const char *path) {
    uint8_t header[HEADER_BYTES];
    return read_header(path, header) == HEADER_BYTES &&
           header[READ_VERSION_OFFSET] == READ_VERSION_WITH_LOG;
}

// SQLite's own locks lie a gigabyte further on.
bool trace_locks_work(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return true;
    bool works = fcntl(file, F_SETLK, &(struct flock){.l_type = F_RDLCK, .l_len = 1}) == 0 ||
                 errno == EAGAIN || errno == EACCES;
    close(file);
    return works;
}

bool trace_is_other_file(const char *path) {
    struct stat status;
    uint8_t header[HEADER_BYTES];
    ssize_t size =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? read_header(path, header) : 0;
    return size > 0 && memcmp(header, SQLITE_MAGIC, MIN((size_t)size, sizeof SQLITE_MAGIC)) != 0;
}

bool trace_check_identity(const char *path, struct error *error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(error, "%s is not a regular file. Save the trace to a file first", path);
    if (status.st_size == 0)
        return fail(error, "%s is empty: the job was killed as it started, or a copy failed", path);

    uint8_t header[HEADER_BYTES];
    ssize_t header_bytes = read_header(path, header);
    if (header_bytes < 0)
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    return check_header(path, header, (size_t)header_bytes, error);
}

uint64_t trace_missing_bytes(const char *path) {
    uint8_t header[HEADER_BYTES];
    if (read_header(path, header) != HEADER_BYTES)
        return 0;
    uint64_t page_size = word_at(header, PAGE_SIZE_OFFSET) >> 16;
    uint64_t expected = (page_size == 1 ? 65536 : page_size) * word_at(header, PAGE_COUNT_OFFSET);
    // The size is read last, because a running job's file grows.
    struct stat status;
    return trace_has_journal(path) || stat(path, &status) != 0
               ? 0
               : expected - MIN(expected, (uint64_t)status.st_size);
}

bool trace_name_is_special(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}
