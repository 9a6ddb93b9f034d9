#include "analyzer/sandbox/files/room.h"

#include <sys/statvfs.h>

#include "analyzer/sandbox/base/settings.h"

static int64_t least_free;

static int64_t free_bytes(void) {
    struct statvfs disk;
    return statvfs(settings.scratch, &disk) == 0 ? (int64_t)(disk.f_bavail * disk.f_frsize) : 0;
}

void room_init(void) {
    least_free = free_bytes() / 4 * 3;
}

bool room_is_left(int64_t bytes) {
    return free_bytes() - bytes >= least_free;
}
