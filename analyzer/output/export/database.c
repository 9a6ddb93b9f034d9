#include "analyzer/output/export/database.h"
#include "analyzer/diagnose/explain.h"

#include "analyzer/base/containers.h"
#include "analyzer/base/symbol_names.h"
#include "analyzer/output/export/event_table.h"
#include "analyzer/output/export/exports.h"

extern const char TABLES_SQL[];

// Takes SQLite's formats, in which %Q quotes a text.
#define EXECUTE(database, ...) execute(database, sqlite3_mprintf(__VA_ARGS__))

static bool execute(const struct database *database, char *sql) {
    bool is_done = sql && sqlite3_exec(database->handle, sql, NULL, NULL, NULL) == SQLITE_OK;
    sqlite3_free(sql);
    return is_done;
}

static bool add_stacks(const struct database *database) {
    const struct trace *trace = database->trace;
    struct stack_info *stacks = NULL;
    stacks_extend(trace, &stacks);
    bool is_done = true;
    for (uint32_t id = 1; id < trace->stack_count && is_done; id++) {
        const struct frame *frame = innermost_frame(trace, id);
        struct texts texts = {0};
        is_done =
            EXECUTE(database, "INSERT INTO stacks VALUES (%u, %u, %Q, %Q, %Q, %u, %Q, %u)", id,
                    trace->stacks[id].parent, frame->module, function_name(&texts, frame->function),
                    frame->file, frame->line, frame->source, stacks[id].own);
        texts_deinit(&texts);
    }
    arrfree(stacks);
    return is_done;
}

static bool add_rows(const struct database *database) {
    const struct trace *trace = database->trace;
    bool is_done = true;
    const char *key;
    for (size_t i = 0; (key = trace_run_key(trace, i)); i++)
        is_done &=
            EXECUTE(database, "REPLACE INTO run VALUES (%Q, %Q)", key, trace_run_value(trace, key));
    for (size_t i = 0; i < trace->notice_count; i++)
        is_done &= EXECUTE(database, "INSERT INTO notices VALUES (%Q)", trace->notices[i]);
    for (unsigned id = 0; id < TRACE_MAX_DEVICES; id++)
        if (trace->devices[id].name)
            is_done &= EXECUTE(database, "INSERT INTO devices VALUES (%u, %Q, nullif(%llu, 0))", id,
                               trace->devices[id].name, trace->devices[id].total_bytes);
    return is_done && add_stacks(database);
}

bool database_open(struct database *database, struct input input, struct error *error) {
    *database = (struct database){.trace = input_open(input, error)};
    if (!database->trace)
        return false;
    return (sqlite3_open(":memory:", &database->handle) == SQLITE_OK &&
            event_table_add(database->handle, database->trace) &&
            EXECUTE(database, "%s BEGIN", TABLES_SQL) && add_rows(database) &&
            EXECUTE(database, "COMMIT")) ||
           fail(error, "cannot set up SQLite: %s", sqlite3_errmsg(database->handle));
}

static bool add_tensor_group(const struct database *database, const struct tensor_group *group,
                             struct texts *texts) {
    const char *shape = shape_text(&group->shape, texts);
    return EXECUTE(database,
                   "INSERT INTO tensors VALUES (%lld, %lld, nullif(%Q, ''), %Q, %Q, %Q, %Q, "
                   "nullif(%lld, -1), nullif(%Q, ''), nullif(%u, 0), %Q)",
                   group->bytes, group->count, group->shape.dtype,
                   shape ? strchr(shape, '[') : NULL, group->operator_name,
                   group->part < PART_LIMIT ? PART_NAMES[group->part].key : NULL,
                   AGE_NAMES[group->age].key, group->since_step, group->place.file,
                   group->place.line, group->holder);
}

bool database_add_tensors(const struct database *database, struct error *error) {
    struct trace_losses losses = {0};
    struct trace_cursor *cursor = trace_cursor_create(database->trace, &losses, error);
    if (!cursor)
        return false;
    struct engine *engine = engine_create(database->trace, &(struct engine_options){0});
    for (const struct event_batch *batch; (batch = trace_cursor_next_batch(cursor));)
        engine_feed(engine, batch);
    bool is_done = trace_cursor_destroy(cursor, error);
    struct summary *run = engine_summarize(engine);
    struct report report;
    run->path = "";
    explain(run, &report);
    FOR_EACH (group, report.tensors)
        is_done =
            is_done && (add_tensor_group(database, group, &report.texts) ||
                        fail(error, "cannot set up SQLite: %s", sqlite3_errmsg(database->handle)));
    report_deinit(&report);
    summary_destroy(run);
    engine_destroy(engine);
    return is_done;
}

void database_close(struct database *database) {
    sqlite3_close(database->handle);
    trace_close(database->trace);
}

bool export_csv(struct input input, FILE *out, struct error *error) {
    static const char SQL[] =
        "SELECT events.*, file, line, function FROM events LEFT JOIN sites USING (stack)";
    struct database database;
    bool is_done = database_open(&database, input, error) &&
                   database_print(&database, SQL, ROWS_CSV, out, error);
    database_close(&database);
    return is_done;
}

static bool copy_tables(const struct database *database, const char *path) {
    static const char *const TABLES[] = {"run",    "notices",     "devices", "stacks",   "sites",
                                         "events", "allocations", "kernels", "compiles", "tensors"};
    // A name such as ":memory:" is a file's here.
    bool is_done =
        EXECUTE(database, "ATTACH '%s%q' AS plain; PRAGMA plain.journal_mode = OFF; BEGIN",
                *path == '/' ? "" : "./", path);
    for (size_t i = 0; i < COUNT_OF(TABLES) && is_done; i++)
        is_done = EXECUTE(database, "CREATE TABLE plain.%s AS SELECT * FROM main.%s", TABLES[i],
                          TABLES[i]);
    return is_done && EXECUTE(database, "COMMIT");
}

bool export_sqlite(struct input input, const char *path, struct error *error) {
    struct database database;
    bool is_done = database_open(&database, input, error) &&
                   database_add_tensors(&database, error) &&
                   (copy_tables(&database, path) ||
                    fail(error, "cannot write %s: %s", path, sqlite3_errmsg(database.handle)));
    database_close(&database);
    return is_done;
}
