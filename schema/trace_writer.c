#include "schema/trace_writer.h"

#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "schema/basics.h"
#include "schema/chunk.h"

// While we wait for a reader, the job's events pile up. Only the first and last commits must wait.
#define BUSY_TIMEOUT_MS 20
#define LONG_BUSY_TIMEOUT_MS 5000

extern const char SCHEMA_SQL[];

enum statement {
    PUT_RUN,
    PUT_DEVICE,
    PUT_NOTICE,
    PUT_STRING,
    PUT_FRAME,
    PUT_STACK,
    PUT_CHUNK,
    STATEMENT_LIMIT
};

static const char *const STATEMENTS[] = {
    [PUT_RUN] = "REPLACE INTO run VALUES (?, ?)",
    [PUT_DEVICE] = "REPLACE INTO devices VALUES (?, ?, ?, ?)",
    [PUT_NOTICE] = "INSERT INTO notices VALUES (NULL, ?)",
    [PUT_STRING] = "INSERT INTO strings VALUES (NULL, ?)",
    [PUT_FRAME] = "INSERT INTO frames VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
    [PUT_STACK] = "INSERT INTO stacks VALUES (NULL, ?, ?)",
    [PUT_CHUNK] = "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?)",
};

struct trace_writer {
    sqlite3 *database;
    sqlite3_stmt *statements[STATEMENT_LIMIT];
    struct chunk_encoder *encoder;
    bool failed;
    struct error error;
};

static bool check(struct trace_writer *writer, int result) {
    if (!writer->failed && result != SQLITE_OK && result != SQLITE_DONE) {
        int cause = sqlite3_system_errno(writer->database);
        bool has_cause = cause && (result == SQLITE_IOERR || result == SQLITE_CANTOPEN);
        fail(&writer->error, "%s", has_cause ? strerror(cause) : sqlite3_errstr(result));
        writer->failed = true;
    }
    return !writer->failed;
}

static bool execute(struct trace_writer *writer, const char *sql) {
    return !writer->failed && check(writer, sqlite3_exec(writer->database, sql, NULL, NULL, NULL));
}

// `types` has a letter for each value: i for uint64_t, t for text, b for bytes and their size_t.
static uint32_t put(struct trace_writer *writer, enum statement which, const char *types, ...) {
    if (writer->failed || (sqlite3_get_autocommit(writer->database) && !execute(writer, "BEGIN")))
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

struct trace_writer *trace_writer_create(const char *path, struct error *error) {
    struct trace_writer *writer = calloc(1, sizeof *writer);
    if (!writer || !(writer->encoder = chunk_encoder_create())) {
        free(writer);
        fail(error, "out of memory");
        return NULL;
    }
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (check(writer, sqlite3_open_v2(path, &writer->database, flags, NULL)))
        sqlite3_busy_timeout(writer->database, LONG_BUSY_TIMEOUT_MS);

    // The job dying loses nothing that was written; only the machine dying would need fsync.
    char header[128];
    snprintf(
        header, sizeof header,
        "PRAGMA synchronous = OFF; PRAGMA cache_spill = OFF; BEGIN; PRAGMA application_id = %d;"
        "PRAGMA user_version = %d",
        TRACE_APPLICATION_ID, TRACE_FORMAT_VERSION);
    execute(writer, header);
    execute(writer, SCHEMA_SQL);
    execute(writer, "COMMIT");
    if (!writer->failed)
        sqlite3_busy_timeout(writer->database, BUSY_TIMEOUT_MS);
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

uint32_t trace_writer_add_stack(struct trace_writer *writer, struct stack stack) {
    return put(writer, PUT_STACK, "ii", (uint64_t)stack.parent, (uint64_t)stack.frame);
}

static void put_chunk(struct trace_writer *writer) {
    struct chunk chunk;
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

bool trace_writer_commit(struct trace_writer *writer, struct error *error) {
    if (!writer->failed)
        put_chunk(writer);
    if (!writer->failed && !sqlite3_get_autocommit(writer->database)) {
        int result = sqlite3_exec(writer->database, "COMMIT", NULL, NULL, NULL);
        // While a reader holds the file the transaction stays open, for the next commit.
        if (result != SQLITE_BUSY)
            check(writer, result);
    }
    if (writer->failed)
        *error = writer->error;
    return !writer->failed;
}

bool trace_writer_finish(struct trace_writer *writer, struct error *error) {
    trace_writer_set_run(writer, RUN_FINISHED, "1");
    sqlite3_busy_timeout(writer->database, LONG_BUSY_TIMEOUT_MS);
    return trace_writer_commit(writer, error) &&
           (sqlite3_get_autocommit(writer->database) || fail(error, "a reader keeps it locked"));
}
