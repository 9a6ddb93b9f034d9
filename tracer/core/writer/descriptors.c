#include "tracer/core/writer/descriptors.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "schema/basics.h"

// From Linux's own headers, which may be older here than the kernel that we run on.
#define CLOSE_RANGE_CALL 436
#define CLOSE_RANGE_IN_A_COPY 2

#define USUAL_LIMIT 1024
#define ROOM_AT_THE_TOP 24

static int open_high(const char *path, int flags, int mode) {
    int file = open(path, flags, mode);
    struct rlimit limit;
    if (file < 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return file;
    int high =
        fcntl(file, F_DUPFD_CLOEXEC, (int)MIN(limit.rlim_cur, USUAL_LIMIT) - ROOM_AT_THE_TOP);
    if (high < 0)
        return file;
    close(file);
    return high;
}

void descriptors_set_apart(void) {
    // ThreadSanitizer takes all threads to share one table.
#ifndef __SANITIZE_THREAD__
    // The copy keeps none of the job's, or a pipe that the job closed would stay open.
    syscall(CLOSE_RANGE_CALL, 0, ~0U, CLOSE_RANGE_IN_A_COPY);
#endif
    // This SQLite is linked into the tracer, and is not the job's.
    sqlite3_vfs *files = sqlite3_vfs_find("unix");
    if (files)
        files->xSetSystemCall(files, "open", (sqlite3_syscall_ptr)open_high);
}
