#include "schema/trace_reader.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "schema/basics.h"
#include "schema/chunk.h"
#include "schema/trace_file.h"
#include "schema/trace_identity.h"

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

#define BUSY_TIMEOUT_MS 10000

struct setting {
    const char *key;
    const char *value;
};

bool trace_file_fail(const struct trace_file *file, struct error *error) {
    int code = sqlite3_errcode(file->database);
    if (code == SQLITE_BUSY)
        return fail(error, "%s is locked by another process", file->path);
    if (code == SQLITE_READONLY)
        return fail(error,
                    "%s was cut off during a write. Copy it and its -journal file to a writable "
                    "folder, where it can be mended",
                    file->path);
    return fail(error, "%s is damaged: %s", file->path, sqlite3_errmsg(file->database));
}

static void finalize_at_scope_end(sqlite3_stmt **statement) {
    sqlite3_finalize(*statement);
}
#define AUTO_FINALIZE __attribute__((cleanup(finalize_at_scope_end)))

static bool query_number(const struct trace_file *file, const char *sql, int64_t *number) {
    AUTO_FINALIZE sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(file->database, sql, -1, &statement, NULL) != SQLITE_OK ||
        sqlite3_step(statement) != SQLITE_ROW)
        return false;
    *number = sqlite3_column_int64(statement, 0);
    return true;
}

// An array's room is the power of two that its count needs.
static bool make_room(void *array, size_t count, size_t size) {
    void *rows =
        count & (count - 1) ? *(void **)array : realloc(*(void **)array, MAX(2 * count, 1) * size);
    if (rows)
        *(void **)array = rows;
    return rows;
}

#define APPEND(array, count, ...) \
    (make_room(&(array), count, sizeof *(array)) && ((array)[(count)++] = (__VA_ARGS__), true))

static const char *text_at(struct obstack *texts, sqlite3_stmt *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text && *text ? obstack_copy0(texts, text, strlen(text)) : "";
}

static uint64_t number_at(sqlite3_stmt *row, int column) {
    return (uint64_t)sqlite3_column_int64(row, column);
}

static bool load_setting(struct trace *trace, sqlite3_stmt *row) {
    struct trace_file *file = trace->file;
    struct setting setting = {text_at(&file->reloaded_texts, row, 0),
                              text_at(&file->reloaded_texts, row, 1)};
    return APPEND(file->run, file->run_count, setting);
}

static bool load_notice(struct trace *trace, sqlite3_stmt *row) {
    const char *text = text_at(&trace->file->reloaded_texts, row, 0);
    return APPEND(trace->notices, trace->notice_count, text);
}

static bool load_device(struct trace *trace, sqlite3_stmt *row) {
    struct obstack *texts = &trace->file->reloaded_texts;
    if (number_at(row, 0) >= TRACE_MAX_DEVICES || number_at(row, 3) > TRACE_MAX_BYTES)
        return false;
    trace->devices[number_at(row, 0)] =
        (struct device){text_at(texts, row, 1), text_at(texts, row, 2), number_at(row, 3)};
    return true;
}

static bool load_string(struct trace *trace, sqlite3_stmt *row) {
    const char *text = text_at(&trace->file->texts, row, 1);
    return number_at(row, 0) == trace->string_count &&
           APPEND(trace->strings, trace->string_count, text);
}

static bool load_frame(struct trace *trace, sqlite3_stmt *row) {
    struct obstack *texts = &trace->file->texts;
    struct frame frame = {
        .language = number_at(row, 1) == LANGUAGE_PYTHON ? LANGUAGE_PYTHON : LANGUAGE_NATIVE,
        .module = text_at(texts, row, 2),
        .function = text_at(texts, row, 3),
        .file = text_at(texts, row, 4),
        .line = (uint32_t)number_at(row, 5),
        .source = text_at(texts, row, 6),
        .is_last_statement = number_at(row, 7) != 0,
        .offset = number_at(row, 8),
    };
    return number_at(row, 0) == trace->frame_count &&
           APPEND(trace->frames, trace->frame_count, frame);
}

static bool add_stack(struct trace *trace, struct stack stack, uint16_t depth) {
    size_t count = trace->stack_count;
    return APPEND(trace->file->stack_depths, count, depth) &&
           APPEND(trace->stacks, trace->stack_count, stack);
}

static bool load_stack(struct trace *trace, sqlite3_stmt *row) {
    uint64_t id = number_at(row, 0);
    uint64_t parent = number_at(row, 1);
    uint64_t frame = number_at(row, 2);
    const uint16_t *depths = trace->file->stack_depths;
    return id == trace->stack_count && parent < id && frame < trace->frame_count &&
           depths[parent] < TRACE_MAX_STACK_DEPTH &&
           add_stack(trace, (struct stack){(uint32_t)parent, (uint32_t)frame}, depths[parent] + 1);
}

static bool add_blank_rows(struct trace *trace) {
    struct frame frame = {.module = "", .function = "", .file = "", .source = ""};
    return APPEND(trace->strings, trace->string_count, "") &&
           APPEND(trace->frames, trace->frame_count, frame) &&
           add_stack(trace, (struct stack){0}, 0);
}

struct table {
    const char *name;
    const char *columns;
    bool (*load)(struct trace *trace, sqlite3_stmt *row);
    size_t first_id; // for a table whose rows never change, the first that is not loaded yet
};

static bool load_table(struct trace *trace, struct table table, struct error *error) {
    const struct trace_file *file = trace->file;
    char sql[256];
    snprintf(sql, sizeof sql, "SELECT %s FROM %s %s ORDER BY %s", table.columns, table.name,
             table.first_id > 1 ? "WHERE id >= ?" : "", table.load == load_setting ? "key" : "id");
    AUTO_FINALIZE sqlite3_stmt *row = NULL;
    if (sqlite3_prepare_v2(file->database, sql, -1, &row, NULL) != SQLITE_OK)
        return trace_file_fail(file, error);
    sqlite3_bind_int64(row, 1, (int64_t)table.first_id);
    int result;
    for (size_t i = MAX(table.first_id, 1); (result = sqlite3_step(row)) == SQLITE_ROW; i++)
        if (!table.load(trace, row))
            return file->missing_bytes ||
                   fail(error, "%s is damaged: row %zu of its table `%s` is out of range",
                        file->path, i, table.name);
    return result == SQLITE_DONE || file->missing_bytes || trace_file_fail(file, error);
}

// In a truncated file it is the last that can be reached.
static bool find_last_chunk(struct trace_file *file) {
    if (!file->missing_bytes)
        return query_number(file, "SELECT max(id) FROM chunks", &file->last_chunk);
    AUTO_FINALIZE sqlite3_stmt *row = NULL;
    int result =
        sqlite3_prepare_v2(file->database, "SELECT id FROM chunks ORDER BY 1", -1, &row, NULL);
    while (row && (result = sqlite3_step(row)) == SQLITE_ROW)
        file->last_chunk = sqlite3_column_int64(row, 0);
    file->has_lost_chunks = result != SQLITE_DONE;
    return file->last_chunk;
}

// In one transaction, so that the rows match the chunks of a job that is still writing.
bool trace_refresh(struct trace *trace, struct error *error) {
    struct trace_file *file = trace->file;
    const struct table tables[] = {
        {"run", "key, value", load_setting, 0},
        {"notices", "text", load_notice, 0},
        {"devices", "id, name, uuid, total_bytes", load_device, 0},
        {"strings", "id, text", load_string, trace->string_count},
        {"frames", "id, language, module, function, file, line, source, is_last_statement, offset",
         load_frame, trace->frame_count},
        {"stacks", "id, parent, frame", load_stack, trace->stack_count},
    };
    obstack_free(&file->reloaded_texts, NULL);
    obstack_init(&file->reloaded_texts);
    file->run_count = trace->notice_count = 0;
    memset(trace->devices, 0, sizeof trace->devices);
    bool is_loaded = (sqlite3_exec(file->database, "BEGIN", NULL, NULL, NULL) == SQLITE_OK &&
                      find_last_chunk(file)) ||
                     trace_file_fail(file, error);
    for (size_t i = 0; i < COUNT_OF(tables) && is_loaded; i++)
        is_loaded = load_table(trace, tables[i], error);
    sqlite3_exec(file->database, "COMMIT", NULL, NULL, NULL);
    return is_loaded;
}

// As a URI, so that no name means anything to SQLite, and so that it can be given settings.
static char *uri_of(const char *path, const char *settings) {
    char *uri = malloc(sizeof "file://" + 3 * strlen(path) + strlen(settings));
    char *out = uri ? stpcpy(uri, "file://") : NULL;
    for (; uri && *path; path++)
        out += sprintf(out, *path == '/' ? "%c" : "%%%02x", (unsigned char)*path);
    if (uri)
        memcpy(out, settings, strlen(settings) + 1);
    return uri;
}

// A view, a generated column or a virtual table is SQL of the file's own, which reading it would
// run.
static bool check_tables(struct trace_file *file, struct error *error) {
    int64_t count;
    if (!query_number(
            file,
            "SELECT count(*) FROM sqlite_master AS m WHERE name COLLATE NOCASE IN ('run', "
            "'notices', 'devices', 'strings', 'frames', 'stacks', 'chunks') AND (NOT rootpage OR "
            "EXISTS (SELECT 1 FROM pragma_table_xinfo(m.name) WHERE hidden))",
            &count))
        return trace_file_fail(file, error);
    return !count ||
           fail(error, "%s is not read: one of its tables would run SQL of its own", file->path);
}

static bool open_database(struct trace_file *file, struct error *error) {
    AUTO_FREE char *path = realpath(file->path, NULL);
    if (!path)
        return fail(error, "cannot read %s: %s", file->path, strerror(errno));
    if (!trace_check_journal(path, error))
        return false;
    // Rolling back the commit that a killed job left half done takes write access.
    int flags = trace_has_journal(path) ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
    // No tracer writes ahead to a log, and reading such a file would make two more beside it.
    AUTO_FREE char *uri = uri_of(path, trace_writes_ahead(path) ? "?immutable=1"
                                       : trace_locks_work(path) ? ""
                                                                : "?nolock=1");
    if (!uri || sqlite3_open_v2(uri, &file->database, flags | SQLITE_OPEN_URI, NULL) != SQLITE_OK)
        return trace_file_fail(file, error);
    sqlite3_drop_modules(file->database, NULL);
    sqlite3_busy_timeout(file->database, BUSY_TIMEOUT_MS);
    // Only so does SQLite open a file that is shorter than its header says. It is still read-only.
    file->missing_bytes = trace_missing_bytes(path);
    sqlite3_db_config(
        file->database,
        file->missing_bytes ? SQLITE_DBCONFIG_WRITABLE_SCHEMA : SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(file->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(file->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_limit(file->database, SQLITE_LIMIT_LENGTH, CHUNK_MAX_BYTES);
    return check_tables(file, error);
}

struct trace *trace_open(const char *path, struct error *error) {
    if (!trace_check_identity(path, error))
        return NULL;
    struct trace *trace = calloc(1, sizeof *trace);
    if (!trace || !(trace->file = calloc(1, sizeof *trace->file))) {
        free(trace);
        fail(error, "out of memory");
        return NULL;
    }
    obstack_init(&trace->file->texts);
    obstack_init(&trace->file->reloaded_texts);
    trace->file->path = obstack_copy0(&trace->file->texts, path, strlen(path));
    if (!(add_blank_rows(trace) || fail(error, "out of memory")) ||
        !open_database(trace->file, error) || !trace_refresh(trace, error)) {
        if (trace->file->missing_bytes)
            fail(error,
                 "%s is truncated: its last %llu bytes are missing, and all its events with them. "
                 "Copy it again",
                 path, (unsigned long long)trace->file->missing_bytes);
        trace_close(trace);
        return NULL;
    }
    return trace;
}

void trace_close(struct trace *trace) {
    if (!trace)
        return;
    sqlite3_close(trace->file->database);
    obstack_free(&trace->file->texts, NULL);
    obstack_free(&trace->file->reloaded_texts, NULL);
    free(trace->file->run);
    free(trace->file->stack_depths);
    free(trace->notices);
    free(trace->strings);
    free(trace->frames);
    free(trace->stacks);
    free(trace->file);
    free(trace);
}

bool trace_is_at(const struct trace *trace, const char *path) {
    int has_moved = 0;
    sqlite3_file_control(trace->file->database, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    return !has_moved && strcmp(trace->file->path, path) == 0;
}

const char *trace_run_value(const struct trace *trace, const char *key) {
    for (size_t i = 0; i < trace->file->run_count; i++)
        if (strcmp(trace->file->run[i].key, key) == 0)
            return trace->file->run[i].value;
    return NULL;
}

const char *trace_run_key(const struct trace *trace, size_t index) {
    return index < trace->file->run_count ? trace->file->run[index].key : NULL;
}

bool trace_save(const struct trace *trace, const char *path, struct error *error) {
    sqlite3 *copy;
    int result = sqlite3_open(path, &copy);
    sqlite3_backup *backup =
        result ? NULL : sqlite3_backup_init(copy, "main", trace->file->database, "main");
    result = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(copy);
    sqlite3_backup_finish(backup);
    sqlite3_close(copy);
    return result == SQLITE_DONE ||
           fail(error, "cannot write %s: %s", path, sqlite3_errstr(result));
}

bool trace_lacks(const struct trace *trace, unsigned lacks) {
    return strtoul(trace_run_value(trace, RUN_LACKS) ?: "0", NULL, 10) & lacks;
}

bool trace_is_from(const struct trace *trace, const char *source) {
    return strcmp(trace_run_value(trace, RUN_SOURCE) ?: "", source) == 0;
}

uint64_t trace_pid(const struct trace *trace) {
    return strtoull(trace_run_value(trace, RUN_PID) ?: "0", NULL, 10);
}
