// Another program's SQLite file, opened so that it can run no SQL of its own.
#pragma once

#include <sqlite3.h>

#include "analyzer/input/files/stream.h"

struct foreign_database {
    sqlite3 *handle;
    struct error damage; // the first
};

// `path` is the stream's, and is opened itself if it is a plain file. Close it whatever the result.
bool foreign_open(struct foreign_database *database, struct stream *stream, const char *path,
                  struct error *error);
void foreign_close(struct foreign_database *database);

// Whether it has this as a plain table, and that has this column.
bool foreign_has(const struct foreign_database *database, const char *table, const char *column);

// A statement that could not be prepared gives no rows.
sqlite3_stmt *foreign_query(struct foreign_database *database, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
// Finalizes the statement after its last row.
bool foreign_next(struct foreign_database *database, sqlite3_stmt *rows);

#define FOR_EACH_ROW(row, database, ...) \
    for (sqlite3_stmt *row = foreign_query(database, __VA_ARGS__); foreign_next(database, row);)

static inline uint64_t row_number(sqlite3_stmt *row, int column) {
    return (uint64_t)sqlite3_column_int64(row, column);
}

static inline const char *row_text(sqlite3_stmt *row, int column) {
    return (const char *)sqlite3_column_text(row, column) ?: "";
}
