#include "schema/stale_readers.h"

#include <stddef.h>

static int lock(sqlite3_file *file, int level) {
    const struct stale_readers *readers = (const struct stale_readers *)file->pMethods;
    int result = readers->original->xLock(file, level);
    bool passes = result == SQLITE_BUSY && level == SQLITE_LOCK_EXCLUSIVE && readers->are_passed;
    return passes ? SQLITE_OK : result;
}

void stale_readers_init(struct stale_readers *readers, sqlite3 *database) {
    sqlite3_file *file = NULL;
    sqlite3_file_control(database, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    if (!file || !file->pMethods)
        return;
    *readers = (struct stale_readers){*file->pMethods, file->pMethods, false};
    readers->methods.xLock = lock;
    file->pMethods = &readers->methods;
}
