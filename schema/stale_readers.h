// Lets a writer commit past a reader that never lets go of the file, as an open cursor in the
// sqlite3 shell or a notebook does. Such a reader may then get an error from its query. The file
// takes no harm: the writer still has the lock that keeps out other writers, and new readers.
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

struct stale_readers {
    sqlite3_io_methods methods; // first, so that the file leads here
    const sqlite3_io_methods *original;
    bool are_passed;
};

// It must last as long as the connection.
void stale_readers_init(struct stale_readers *readers, sqlite3 *database);
