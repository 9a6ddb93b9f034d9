#include "analyzer/input/nsight/foreign_database.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/input/files/scratch_file.h"

// As immutable it needs no locks, which some filesystems lack, and no file is made beside it.
static bool open_path(struct foreign_database *database, const char *path, const char *name,
                      struct error *error) {
    AUTO_FREE char *uri = resize_memory(NULL, 3 * strlen(path) + 32);
    char *out = stpcpy(uri, "file:");
    for (; *path; path++)
        out += sprintf(out, "%%%02x", (unsigned char)*path);
    stpcpy(out, "?immutable=1");
    if (sqlite3_open_v2(uri, &database->handle, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL))
        return fail(error, "cannot read %s: %s", name, sqlite3_errmsg(database->handle));
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_drop_modules(database->handle, NULL);
    sqlite3_limit(database->handle, SQLITE_LIMIT_LENGTH, 16 * MIB);
    // The first of these lets a file that is cut short be read as far as it goes.
    static const char SET_UP[] = "PRAGMA writable_schema = ON; PRAGMA cell_size_check = ON;"
                                 "SELECT count(*) FROM sqlite_master";
    return sqlite3_exec(database->handle, SET_UP, NULL, NULL, NULL) == SQLITE_OK ||
           fail(error, "%s is a damaged SQLite file: %s", name, sqlite3_errmsg(database->handle));
}

bool foreign_open(struct foreign_database *database, struct stream *stream, const char *path,
                  struct error *error) {
    *database = (struct foreign_database){0};
    if (!stream_is_packed(stream) && strcmp(path, "-") != 0)
        return open_path(database, path, path, error);
    char copy[PATH_MAX];
    if (!scratch_file_copy(stream, copy, error))
        return false;
    bool is_open = open_path(database, copy, path, error);
    unlink(copy);
    return is_open;
}

void foreign_close(struct foreign_database *database) {
    sqlite3_close(database->handle);
}

bool foreign_has(const struct foreign_database *database, const char *table, const char *column) {
    return sqlite3_table_column_metadata(database->handle, NULL, table, column, NULL, NULL, NULL,
                                         NULL, NULL) == SQLITE_OK;
}

static void note_damage(struct foreign_database *database) {
    if (!*database->damage.message)
        fail(&database->damage, "%s", sqlite3_errmsg(database->handle));
}

sqlite3_stmt *foreign_query(struct foreign_database *database, const char *format, ...) {
    char sql[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(sql, sizeof sql, format, values);
    va_end(values);
    sqlite3_stmt *rows = NULL;
    if (sqlite3_prepare_v2(database->handle, sql, -1, &rows, NULL) != SQLITE_OK)
        note_damage(database);
    return rows;
}

bool foreign_next(struct foreign_database *database, sqlite3_stmt *rows) {
    int result = rows ? sqlite3_step(rows) : SQLITE_DONE;
    if (result == SQLITE_ROW)
        return true;
    if (result != SQLITE_DONE)
        note_damage(database);
    sqlite3_finalize(rows);
    return false;
}
