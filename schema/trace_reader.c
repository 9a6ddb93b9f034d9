#include "schema/trace_reader.h"

#include <errno.h>
#include <obstack.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

#include "schema/basics.h"
#include "schema/trace_identity.h"

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

#define BUSY_TIMEOUT_MS 10000
// More than one page of the file can index.
#define MOST_CHUNKS_LOST_IN_A_ROW 4096

struct setting {
    const char *key;
    const char *value;
};

struct trace_file {
    const char *path;
    sqlite3 *database;
    struct obstack memory; // all rows and text
    struct setting *run;
    size_t run_count;
    uint16_t *stack_depths;
    int64_t last_chunk;
    uint64_t missing_bytes; // from its end; each table is then read as far as it goes
    bool has_lost_chunks;
};

static bool fail_in_sqlite(const struct trace_file *file, struct error *error) {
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

static void *allocate_rows(struct trace *trace, size_t count, size_t size) {
    obstack_blank(&trace->file->memory, count * size);
    memset(obstack_base(&trace->file->memory), 0, count * size);
    return obstack_finish(&trace->file->memory);
}

static const char *text_at(struct trace *trace, sqlite3_stmt *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text && *text ? obstack_copy0(&trace->file->memory, text, strlen(text)) : "";
}

static uint64_t number_at(sqlite3_stmt *row, int column) {
    return (uint64_t)sqlite3_column_int64(row, column);
}

static bool load_setting(struct trace *trace, sqlite3_stmt *row) {
    trace->file->run[trace->file->run_count++] =
        (struct setting){text_at(trace, row, 0), text_at(trace, row, 1)};
    return true;
}

static bool load_notice(struct trace *trace, sqlite3_stmt *row) {
    trace->notices[trace->notice_count++] = text_at(trace, row, 0);
    return true;
}

static bool load_device(struct trace *trace, sqlite3_stmt *row) {
    if (number_at(row, 0) >= TRACE_MAX_DEVICES || number_at(row, 3) > TRACE_MAX_BYTES)
        return false;
    trace->devices[number_at(row, 0)] =
        (struct device){text_at(trace, row, 1), text_at(trace, row, 2), number_at(row, 3)};
    return true;
}

static bool load_string(struct trace *trace, sqlite3_stmt *row) {
    trace->strings[trace->string_count] = text_at(trace, row, 1);
    return number_at(row, 0) == trace->string_count++;
}

static bool load_frame(struct trace *trace, sqlite3_stmt *row) {
    trace->frames[trace->frame_count] = (struct frame){
        .language = number_at(row, 1) == LANGUAGE_PYTHON ? LANGUAGE_PYTHON : LANGUAGE_NATIVE,
        .module = text_at(trace, row, 2),
        .function = text_at(trace, row, 3),
        .file = text_at(trace, row, 4),
        .line = (uint32_t)number_at(row, 5),
        .source = text_at(trace, row, 6),
        .is_last_statement = number_at(row, 7) != 0,
        .offset = number_at(row, 8),
    };
    return number_at(row, 0) == trace->frame_count++;
}

static bool load_stack(struct trace *trace, sqlite3_stmt *row) {
    uint64_t id = number_at(row, 0);
    uint64_t parent = number_at(row, 1);
    uint64_t frame = number_at(row, 2);
    uint16_t *depths = trace->file->stack_depths;
    if (id != trace->stack_count || parent >= id || frame >= trace->frame_count ||
        depths[parent] >= TRACE_MAX_STACK_DEPTH)
        return false;
    depths[id] = depths[parent] + 1;
    trace->stacks[trace->stack_count++] = (struct stack){(uint32_t)parent, (uint32_t)frame};
    return true;
}

enum {
    RUN,
    NOTICES,
    DEVICES,
    STRINGS,
    FRAMES,
    STACKS,
    TABLE_LIMIT
};

static const struct table {
    const char *name;
    const char *columns;
    const char *order;
    bool (*load)(struct trace *trace, sqlite3_stmt *row);
} TABLES[] = {
    [RUN] = {"run", "key, value", "key", load_setting},
    [NOTICES] = {"notices", "text", "id", load_notice},
    [DEVICES] = {"devices", "id, name, uuid, total_bytes", "id", load_device},
    [STRINGS] = {"strings", "id, text", "id", load_string},
    [FRAMES] = {"frames",
                "id, language, module, function, file, line, source, is_last_statement, offset",
                "id", load_frame},
    [STACKS] = {"stacks", "id, parent, frame", "id", load_stack},
};

static void make_room(struct trace *trace, const size_t *rows) {
    trace->file->run = allocate_rows(trace, rows[RUN], sizeof(struct setting));
    trace->notices = allocate_rows(trace, rows[NOTICES], sizeof(char *));
    trace->strings = allocate_rows(trace, rows[STRINGS] + 1, sizeof(char *));
    trace->frames = allocate_rows(trace, rows[FRAMES] + 1, sizeof(struct frame));
    trace->stacks = allocate_rows(trace, rows[STACKS] + 1, sizeof(struct stack));
    trace->file->stack_depths = allocate_rows(trace, rows[STACKS] + 1, sizeof(uint16_t));
    trace->strings[0] = "";
    trace->frames[0] = (struct frame){.module = "", .function = "", .file = "", .source = ""};
    trace->string_count = trace->frame_count = trace->stack_count = 1;
}

static bool load_table(struct trace *trace, const struct table *table, size_t rows,
                       struct error *error) {
    char sql[256];
    snprintf(sql, sizeof sql, "SELECT %s FROM %s ORDER BY %s", table->columns, table->name,
             table->order);
    AUTO_FINALIZE sqlite3_stmt *row = NULL;
    if (sqlite3_prepare_v2(trace->file->database, sql, -1, &row, NULL) != SQLITE_OK)
        return fail_in_sqlite(trace->file, error);
    for (size_t i = 1; i <= rows; i++) {
        bool has_row = sqlite3_step(row) == SQLITE_ROW;
        if (has_row && table->load(trace, row))
            continue;
        if (trace->file->missing_bytes)
            break;
        if (!has_row)
            return fail_in_sqlite(trace->file, error);
        return fail(error, "%s is damaged: row %zu of its table `%s` is out of range",
                    trace->file->path, i, table->name);
    }
    return true;
}

// For a truncated file, whose last rows cannot be reached: how many come before the first that is
// lost, and the id of the last of those.
static bool count_readable(const struct trace_file *file, const char *table, const char *key,
                           int64_t *count, int64_t *last) {
    char sql[64];
    snprintf(sql, sizeof sql, "SELECT %s FROM %s ORDER BY 1", key, table);
    AUTO_FINALIZE sqlite3_stmt *row = NULL;
    int result = sqlite3_prepare_v2(file->database, sql, -1, &row, NULL);
    for (*count = 0; row && (result = sqlite3_step(row)) == SQLITE_ROW; ++*count)
        *last = sqlite3_column_int64(row, 0);
    return result == SQLITE_DONE;
}

static bool find_last_chunk(struct trace_file *file) {
    if (!file->missing_bytes)
        return query_number(file, "SELECT max(id) FROM chunks", &file->last_chunk);
    int64_t count;
    file->has_lost_chunks = !count_readable(file, "chunks", "id", &count, &file->last_chunk);
    return count;
}

// In one transaction, so that the rows match the chunks of a job that is still writing.
static bool load_tables(struct trace *trace, struct error *error) {
    struct trace_file *file = trace->file;
    if (sqlite3_exec(file->database, "BEGIN", NULL, NULL, NULL) != SQLITE_OK ||
        !find_last_chunk(file))
        return fail_in_sqlite(file, error);
    size_t rows[TABLE_LIMIT];
    for (int i = 0; i < TABLE_LIMIT; i++) {
        char sql[64];
        snprintf(sql, sizeof sql, "SELECT count(*) FROM %s", TABLES[i].name);
        int64_t count;
        if (file->missing_bytes)
            count_readable(file, TABLES[i].name, TABLES[i].order, &count, &(int64_t){0});
        else if (!query_number(file, sql, &count))
            return fail_in_sqlite(file, error);
        rows[i] = (size_t)count;
    }
    make_room(trace, rows);
    for (int i = 0; i < TABLE_LIMIT; i++)
        if (!load_table(trace, &TABLES[i], rows[i], error))
            return false;
    sqlite3_exec(file->database, "COMMIT", NULL, NULL, NULL);
    return true;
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
        return fail_in_sqlite(file, error);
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
        return fail_in_sqlite(file, error);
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
    obstack_init(&trace->file->memory);
    trace->file->path = obstack_copy0(&trace->file->memory, path, strlen(path));
    if (!open_database(trace->file, error) || !load_tables(trace, error)) {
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
    obstack_free(&trace->file->memory, NULL);
    free(trace->file);
    free(trace);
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

static inline bool is_sound(const struct trace *trace, const struct event *event) {
    // A request can be absurd, and that is why it failed.
    bool any_size = event->kind == EVENT_FAILURE || event->kind == EVENT_PROCESS_SAMPLE;
    return event->stack < trace->stack_count && event->name < trace->string_count &&
           event->device < TRACE_MAX_DEVICES && event->time_ns <= TRACE_MAX_NS &&
           (any_size || event->bytes <= TRACE_MAX_BYTES) &&
           event->reserved_bytes <= TRACE_MAX_BYTES && event->free_bytes <= TRACE_MAX_BYTES &&
           event->count <= TRACE_MAX_BYTES && event->signature < trace->string_count &&
           event->reason < trace->string_count && event->host_bytes <= TRACE_MAX_BYTES &&
           event->duration_ns <= TRACE_MAX_NS && event->spare_bytes <= event->bytes &&
           (event->own_bytes <= TRACE_MAX_BYTES || event->own_bytes == BYTES_UNKNOWN);
}

struct trace_cursor {
    const struct trace *trace;
    struct trace_losses *losses;
    struct chunk_decoder *decoder;
    sqlite3_stmt *row;
    int64_t chunk;
    unsigned lost_in_a_row;
    int result; // of the last step through the chunks
};

struct trace_cursor *trace_cursor_create(const struct trace *trace, struct trace_losses *losses,
                                         struct error *error) {
    static const char NEXT_CHUNK[] =
        "SELECT id, events, data FROM chunks WHERE id > ? AND id <= ? ORDER BY id LIMIT 1";
    struct trace_cursor *cursor = calloc(1, sizeof *cursor);
    if (!cursor || !(cursor->decoder = chunk_decoder_create())) {
        free(cursor);
        fail(error, "out of memory");
        return NULL;
    }
    cursor->trace = trace;
    cursor->losses = losses;
    chunk_decoder_note_missing_bytes(cursor->decoder, trace->file->missing_bytes);
    *losses = (struct trace_losses){.missing_bytes = trace->file->missing_bytes,
                                    .damaged_chunks = trace->file->has_lost_chunks};
    cursor->result = sqlite3_prepare_v2(trace->file->database, NEXT_CHUNK, -1, &cursor->row, NULL);
    if (cursor->result != SQLITE_OK) {
        trace_cursor_destroy(cursor, error);
        return NULL;
    }
    sqlite3_bind_int64(cursor->row, 2, trace->file->last_chunk);
    return cursor;
}

bool trace_cursor_destroy(struct trace_cursor *cursor, struct error *error) {
    const struct trace_file *file = cursor->trace->file;
    bool is_read = cursor->result == SQLITE_OK || cursor->result == SQLITE_DONE;
    if (cursor->result == SQLITE_ROW)
        fail(error, "%s is damaged: its chunks are out of order", file->path);
    else if (!is_read)
        fail_in_sqlite(file, error);
    sqlite3_finalize(cursor->row);
    chunk_decoder_destroy(cursor->decoder);
    free(cursor);
    return is_read;
}

// A damaged page of the file, as against damaged bytes in a chunk. The next id may be past it.
static bool step_over_damage(struct trace_cursor *cursor) {
    struct trace_losses *losses = cursor->losses;
    if (!losses->damaged_chunks++)
        fail(&losses->first_damage, "a page of the file is unreadable");
    sqlite3_reset(cursor->row);
    chunk_decoder_open(cursor->decoder, "", 0, &losses->skipped, &(struct error){0});
    cursor->result = ++cursor->chunk < cursor->trace->file->last_chunk ? SQLITE_OK : SQLITE_DONE;
    return true;
}

static bool open_next_chunk(struct trace_cursor *cursor) {
    sqlite3_stmt *row = cursor->row;
    if (cursor->result != SQLITE_OK)
        return false;
    const struct trace *trace = cursor->trace;
    if (cursor->chunk >= trace->file->last_chunk)
        return false;
    if (trace->on_progress)
        trace->on_progress((double)cursor->chunk / (double)MAX(trace->file->last_chunk, 1));
    sqlite3_bind_int64(row, 1, cursor->chunk);
    cursor->result = sqlite3_step(row);
    if (cursor->result == SQLITE_CORRUPT && cursor->lost_in_a_row++ < MOST_CHUNKS_LOST_IN_A_ROW &&
        cursor->chunk < trace->file->last_chunk)
        return step_over_damage(cursor);
    cursor->lost_in_a_row = 0;
    // Only a damaged table can step backwards, and following it would never end.
    if (cursor->result != SQLITE_ROW || sqlite3_column_int64(row, 0) <= cursor->chunk)
        return false;
    cursor->result = SQLITE_OK;
    cursor->chunk = sqlite3_column_int64(row, 0);

    struct trace_losses *losses = cursor->losses;
    const void *data = sqlite3_column_blob(row, 2);
    struct error damage;
    if (!chunk_decoder_open(cursor->decoder, data, (size_t)sqlite3_column_bytes(row, 2),
                            &losses->skipped, &damage)) {
        if (!losses->damaged_chunks++)
            losses->first_damage = damage;
        losses->damaged_events += MIN(number_at(row, 1), CHUNK_MAX_BYTES);
    }
    // Gives up the file's lock before the slow part, or a running job could not commit.
    sqlite3_reset(row);
    return true;
}

static bool is_known(const struct event *event) {
    return event->origin < ORIGIN_LIMIT && event->object < OBJECT_LIMIT &&
           event->engine < ENGINE_LIMIT && event->outcome < COMPILE_OUTCOME_LIMIT &&
           event->charge < CHARGE_LIMIT && event->role < ROLE_LIMIT;
}

static inline const struct event *next_event(struct trace_cursor *cursor) {
    for (;;) {
        const struct event *event = chunk_decoder_next(cursor->decoder);
        if (!event) {
            if (!open_next_chunk(cursor))
                return NULL;
        } else if (!is_known(event)) {
            cursor->losses->skipped.events++;
        } else if (is_sound(cursor->trace, event)) {
            return event;
        } else {
            cursor->losses->damaged_events++;
        }
    }
}

bool trace_cursor_next(struct trace_cursor *cursor, struct event *event) {
    const struct event *next = next_event(cursor);
    if (next)
        *event = *next;
    return next;
}

static bool visit_all(struct trace_cursor *cursor, event_visitor *visit, void *context,
                      struct error *error) {
    for (const struct event *event; cursor && (event = next_event(cursor));)
        visit(context, event);
    return cursor && trace_cursor_destroy(cursor, error);
}

bool trace_scan(const struct trace *trace, event_visitor *visit, void *context,
                struct trace_losses *losses, struct error *error) {
    return visit_all(trace_cursor_create(trace, losses, error), visit, context, error);
}

bool trace_skim(const struct trace *trace, event_visitor *visit, void *context,
                struct error *error) {
    struct trace_losses losses;
    struct trace_cursor *cursor = trace_cursor_create(trace, &losses, error);
    if (cursor)
        chunk_decoder_skip_addresses(cursor->decoder);
    return visit_all(cursor, visit, context, error);
}
