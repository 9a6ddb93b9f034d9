#include "schema/trace_writer.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "schema/basics.h"
#include "schema/stale_readers.h"
#include "schema/trace_identity.h"

// While we wait for a reader, the job's events pile up. So a commit is put off once, unless the job
// may be about to end; after that the reader counts as stale.
#define READER_TIMEOUT_MS 20
#define LAST_READER_TIMEOUT_MS 500
// Another writer can get in only in the instant between a commit and the next transaction.
#define WRITER_TIMEOUT_MS 60000

extern const char SCHEMA_SQL[];

// A new call site makes a row for each of its frames, and a statement costs more than a row.
#define STACKS_PER_STATEMENT 64
#define FOUR_TIMES(text) text "," text "," text "," text
#define PAIRS_64 FOUR_TIMES(FOUR_TIMES(FOUR_TIMES("(?,?)")))

enum statement {
    PUT_RUN,
    PUT_DEVICE,
    PUT_NOTICE,
    PUT_STRING,
    PUT_FRAME,
    PUT_STACKS,
    PUT_CHUNK,
    PUT_CHUNK_AT,
    DELETE_CHUNKS,
    GET_CHUNK,
    GET_BYTES,
    GET_BYTES_AFTER,
    STATEMENT_LIMIT
};

static const char *const STATEMENTS[] = {
    [PUT_RUN] = "REPLACE INTO run VALUES (?, ?)",
    [PUT_DEVICE] = "REPLACE INTO devices VALUES (?, ?, ?, ?)",
    [PUT_NOTICE] = "INSERT INTO notices VALUES (NULL, ?)",
    [PUT_STRING] = "INSERT INTO strings VALUES (NULL, ?)",
    [PUT_FRAME] = "INSERT INTO frames VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
    [PUT_STACKS] =
        ("INSERT INTO stacks SELECT NULL, column1, column2 FROM (VALUES " PAIRS_64 ") LIMIT ?"),
    [PUT_CHUNK] = "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?)",
    [PUT_CHUNK_AT] = "INSERT INTO chunks VALUES (?, ?, ?, ?, ?)",
    [DELETE_CHUNKS] = "DELETE FROM chunks WHERE id > ? AND id <= ?",
    [GET_BYTES_AFTER] = "SELECT sum(length(data)) FROM chunks WHERE id > ?",
    [GET_CHUNK] = "SELECT * FROM chunks WHERE id > ? ORDER BY id LIMIT 1",
    [GET_BYTES] = ("SELECT (page_count - freelist_count) * page_size, page_size, page_count "
                   "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"),
};

struct trace_writer {
    sqlite3 *database;
    sqlite3_stmt *statements[STATEMENT_LIMIT];
    struct chunk_encoder *encoder;
    struct stale_readers readers;
    bool was_put_off; // the last commit found a reader
    uint32_t stack_count;
    uint32_t waiting_stack_count;
    struct stack waiting_stacks[STACKS_PER_STATEMENT];
    void *chunk_read;
    uint64_t bytes; // 0 once they are to be measured again
    bool failed;
    struct error error;
};

static bool check(struct trace_writer *writer, int result) {
    if (!writer->failed && result != SQLITE_OK && result != SQLITE_DONE) {
        int cause = sqlite3_system_errno(writer->database);
        bool has_cause = cause && (result == SQLITE_IOERR || result == SQLITE_CANTOPEN);
        bool has_moved = sqlite3_extended_errcode(writer->database) == SQLITE_READONLY_DBMOVED;
        fail(&writer->error, "%s",
             has_moved   ? "it was moved or deleted"
             : has_cause ? strerror(cause)
                         : sqlite3_errstr(result));
        writer->failed = true;
    }
    return !writer->failed;
}

static bool execute(struct trace_writer *writer, const char *sql) {
    return !writer->failed && check(writer, sqlite3_exec(writer->database, sql, NULL, NULL, NULL));
}

static bool begin(struct trace_writer *writer) {
    if (!sqlite3_get_autocommit(writer->database))
        return !writer->failed;
    sqlite3_busy_timeout(writer->database, WRITER_TIMEOUT_MS);
    return execute(writer, "BEGIN IMMEDIATE");
}

// `types` has a letter for each value: i for uint64_t, t for text, b for bytes and their size_t.
static uint32_t put(struct trace_writer *writer, enum statement which, const char *types, ...) {
    if (!begin(writer))
        return 0;
    sqlite3_stmt *statement = writer->statements[which];
    va_list values;
    va_start(values, types);
    for (int i = 0; types[i]; i++) {
        if (types[i] == 'i') {
            sqlite3_bind_int64(statement, i + 1, (int64_t)va_arg(values, uint64_t));
        } else if (types[i] == 't') {
            sqlite3_bind_text(statement, i + 1, va_arg(values, const char *), -1, SQLITE_STATIC);
        } else {
            const void *bytes = va_arg(values, const void *);
            sqlite3_bind_blob64(statement, i + 1, bytes, va_arg(values, size_t), SQLITE_STATIC);
        }
    }
    va_end(values);
    check(writer, sqlite3_step(statement));
    sqlite3_reset(statement);
    return (uint32_t)sqlite3_last_insert_rowid(writer->database);
}

static void add_tables(struct trace_writer *writer) {
    char header[128];
    snprintf(header, sizeof header,
             "PRAGMA auto_vacuum = INCREMENTAL; BEGIN; PRAGMA application_id = %d; PRAGMA "
             "user_version = %d",
             TRACE_APPLICATION_ID, TRACE_FORMAT_VERSION);
    execute(writer, header);
    execute(writer, SCHEMA_SQL);
    execute(writer, "COMMIT");
}

void *trace_blank(size_t *size) {
    struct trace_writer writer = {0};
    sqlite3_int64 image_size = 0;
    if (check(&writer, sqlite3_open(":memory:", &writer.database)))
        add_tables(&writer);
    void *image = writer.failed ? NULL : sqlite3_serialize(writer.database, "main", &image_size, 0);
    void *copy = image ? malloc(*size = (size_t)image_size) : NULL;
    if (copy)
        memcpy(copy, image, *size);
    sqlite3_free(image);
    sqlite3_close(writer.database);
    return copy;
}

struct trace_writer *trace_writer_create(const char *path, struct error *error) {
    struct trace_writer *writer = calloc(1, sizeof *writer);
    if (!writer || !(writer->encoder = chunk_encoder_create())) {
        free(writer);
        fail(error, "out of memory");
        return NULL;
    }
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    bool is_blank = trace_check_identity(path, &(struct error){0});
    if (check(writer, sqlite3_open_v2(path, &writer->database, flags,
                                      trace_locks_work(path) ? NULL : "unix-none"))) {
        sqlite3_busy_timeout(writer->database, WRITER_TIMEOUT_MS);
        stale_readers_init(&writer->readers, writer->database);
    }

    // The job dying loses nothing that was written; only the machine dying would need fsync.
    execute(writer,
            "PRAGMA synchronous = OFF; PRAGMA cache_spill = OFF; PRAGMA secure_delete = OFF;"
            "PRAGMA temp_store = MEMORY");
    if (!is_blank)
        add_tables(writer);
    for (int i = 0; i < STATEMENT_LIMIT && !writer->failed; i++)
        check(writer, sqlite3_prepare_v2(writer->database, STATEMENTS[i], -1,
                                         &writer->statements[i], NULL));
    if (writer->failed) {
        *error = writer->error;
        trace_writer_destroy(writer);
        return NULL;
    }
    return writer;
}

void trace_writer_destroy(struct trace_writer *writer) {
    if (!writer)
        return;
    for (int i = 0; i < STATEMENT_LIMIT; i++)
        sqlite3_finalize(writer->statements[i]);
    sqlite3_close(writer->database);
    chunk_encoder_destroy(writer->encoder);
    free(writer->chunk_read);
    free(writer);
}

void trace_writer_set_run(struct trace_writer *writer, const char *key, const char *value) {
    put(writer, PUT_RUN, "tt", key, value);
}

void trace_writer_set_device(struct trace_writer *writer, uint32_t id,
                             const struct device *device) {
    put(writer, PUT_DEVICE, "itti", (uint64_t)id, device->name, device->uuid, device->total_bytes);
}

void trace_writer_add_notice(struct trace_writer *writer, const char *text) {
    put(writer, PUT_NOTICE, "t", text);
}

uint32_t trace_writer_add_string(struct trace_writer *writer, const char *text) {
    return put(writer, PUT_STRING, "t", text);
}

uint32_t trace_writer_add_frame(struct trace_writer *writer, const struct frame *frame) {
    return put(writer, PUT_FRAME, "itittiti", (uint64_t)frame->language, frame->module,
               frame->offset, frame->function, frame->file, (uint64_t)frame->line, frame->source,
               (uint64_t)frame->is_last_statement);
}

static void put_stacks(struct trace_writer *writer) {
    sqlite3_stmt *statement = writer->statements[PUT_STACKS];
    int count = (int)writer->waiting_stack_count;
    writer->waiting_stack_count = 0;
    if (!count || !begin(writer))
        return;
    for (int i = 0; i < count; i++) {
        sqlite3_bind_int64(statement, 2 * i + 1, writer->waiting_stacks[i].parent);
        sqlite3_bind_int64(statement, 2 * i + 2, writer->waiting_stacks[i].frame);
    }
    sqlite3_bind_int(statement, 2 * STACKS_PER_STATEMENT + 1, count);
    check(writer, sqlite3_step(statement));
    sqlite3_reset(statement);
}

uint32_t trace_writer_add_stack(struct trace_writer *writer, struct stack stack) {
    writer->waiting_stacks[writer->waiting_stack_count++] = stack;
    if (writer->waiting_stack_count == STACKS_PER_STATEMENT)
        put_stacks(writer);
    return ++writer->stack_count;
}

// NULL if there is no row. The caller resets the statement.
static sqlite3_stmt *get(struct trace_writer *writer, enum statement which) {
    sqlite3_stmt *row = writer->statements[which];
    if (!writer->failed && sqlite3_step(row) == SQLITE_ROW)
        return row;
    sqlite3_reset(row);
    return NULL;
}

uint64_t trace_writer_bytes(struct trace_writer *writer) {
    sqlite3_stmt *row = writer->bytes ? NULL : get(writer, GET_BYTES);
    if (row)
        writer->bytes = (uint64_t)sqlite3_column_int64(row, 0);
    sqlite3_reset(row);
    return writer->bytes;
}

uint64_t trace_writer_bytes_after(struct trace_writer *writer, int64_t id) {
    sqlite3_bind_int64(writer->statements[GET_BYTES_AFTER], 1, id);
    sqlite3_stmt *row = get(writer, GET_BYTES_AFTER);
    uint64_t bytes = row ? (uint64_t)sqlite3_column_int64(row, 0) : 0;
    sqlite3_reset(row);
    return bytes;
}

void trace_writer_shrink_to(struct trace_writer *writer, uint64_t bytes) {
    sqlite3_stmt *row = get(writer, GET_BYTES);
    uint64_t page_bytes = row ? (uint64_t)sqlite3_column_int64(row, 1) : 1;
    uint64_t pages = row ? (uint64_t)sqlite3_column_int64(row, 2) : 0;
    sqlite3_reset(row);
    char sql[64];
    snprintf(sql, sizeof sql, "PRAGMA incremental_vacuum(%" PRIu64 ")", pages - bytes / page_bytes);
    if (pages > bytes / page_bytes && begin(writer))
        execute(writer, sql);
}

void trace_writer_limit_chunks(struct trace_writer *writer, size_t plain_bytes) {
    chunk_encoder_limit(writer->encoder, plain_bytes);
}

bool trace_writer_next_chunk(struct trace_writer *writer, int64_t *id, struct chunk *chunk) {
    sqlite3_bind_int64(writer->statements[GET_CHUNK], 1, *id);
    sqlite3_stmt *row = get(writer, GET_CHUNK);
    const void *data = row ? sqlite3_column_blob(row, 4) : NULL;
    size_t size = data ? (size_t)sqlite3_column_bytes(row, 4) : 0;
    void *copy = data ? realloc(writer->chunk_read, size) : NULL;
    if (copy) {
        writer->chunk_read = memcpy(copy, data, size);
        *id = sqlite3_column_int64(row, 0);
        *chunk = (struct chunk){copy, size, (uint64_t)sqlite3_column_int64(row, 3),
                                (uint64_t)sqlite3_column_int64(row, 1),
                                (uint64_t)sqlite3_column_int64(row, 2)};
    }
    sqlite3_reset(row);
    return copy;
}

void trace_writer_replace_chunks(struct trace_writer *writer, int64_t after_id, int64_t last_id,
                                 const struct chunk *chunks, size_t count) {
    put(writer, DELETE_CHUNKS, "ii", after_id, last_id);
    for (const struct chunk *chunk = chunks; chunk < chunks + count; chunk++)
        put(writer, PUT_CHUNK_AT, "iiiib", ++after_id, chunk->first_ns, chunk->last_ns,
            chunk->events, chunk->data, chunk->size);
    writer->bytes = 0;
}

static void put_chunk(struct trace_writer *writer) {
    struct chunk chunk;
    writer->bytes = 0;
    if (!chunk_encoder_finish(writer->encoder, &chunk, &writer->error))
        writer->failed = true;
    else if (chunk.events)
        put(writer, PUT_CHUNK, "iiib", chunk.first_ns, chunk.last_ns, chunk.events, chunk.data,
            chunk.size);
}

void trace_writer_add_event(struct trace_writer *writer, const struct event *event) {
    if (writer->failed)
        return;
    chunk_encoder_add(writer->encoder, event);
    if (chunk_encoder_is_full(writer->encoder))
        put_chunk(writer);
}

static int try_commit(struct trace_writer *writer, int timeout_ms) {
    sqlite3_busy_timeout(writer->database, timeout_ms);
    return sqlite3_exec(writer->database, "COMMIT", NULL, NULL, NULL);
}

static bool commit(struct trace_writer *writer, bool may_wait, struct error *error) {
    put_stacks(writer);
    if (!writer->failed)
        put_chunk(writer);
    if (!writer->failed && !sqlite3_get_autocommit(writer->database)) {
        bool is_stale = writer->was_put_off;
        int result =
            try_commit(writer, may_wait || is_stale ? READER_TIMEOUT_MS : LAST_READER_TIMEOUT_MS);
        writer->was_put_off = result == SQLITE_BUSY;
        if (result == SQLITE_BUSY && (is_stale || !may_wait)) {
            writer->readers.are_passed = true;
            result = try_commit(writer, 0);
            writer->readers.are_passed = false;
        }
        if (result != SQLITE_BUSY)
            check(writer, result);
    }
    if (writer->failed)
        *error = writer->error;
    return !writer->failed;
}

bool trace_writer_commit(struct trace_writer *writer, struct error *error) {
    return commit(writer, true, error);
}

bool trace_writer_commit_now(struct trace_writer *writer, struct error *error) {
    return commit(writer, false, error);
}

void trace_writer_keep_others_out(struct trace_writer *writer) {
    begin(writer);
}

bool trace_writer_finish(struct trace_writer *writer, struct error *error) {
    trace_writer_set_run(writer, RUN_FINISHED, "1");
    return commit(writer, false, error);
}
