#include "analyzer/output/export/event_table.h"

#include <ctype.h>

#include "analyzer/base/containers.h"
#include "schema/trace_cursor.h"

// Before the fields.
enum {
    COLUMN_ID,
    COLUMN_KIND,
    FIRST_FIELD
};

static const char *const KINDS[] = {
#define X(NAME, ...) #NAME,
    EVENT_KINDS(X)
#undef X
};

static const char *const ORIGINS[ORIGIN_LIMIT] = {
    "plain",   "pitched",      "managed",  "pinned", "array",     "stream_ordered",
    "virtual", "virtual_host", "imported", "pool",   "other_pool"};

struct table {
    sqlite3_vtab base;
    const struct trace *trace;
};

struct cursor {
    sqlite3_vtab_cursor base;
    struct trace_cursor *events;
    struct trace_losses losses;
    struct event event;
    int64_t id;
    bool has_event;
};

static int connect_table(sqlite3 *database, void *trace, int count, const char *const *arguments,
                         sqlite3_vtab **result, char **message) {
    (void)count, (void)arguments, (void)message;
    struct table *table = zeroed_array(1, sizeof *table);
    table->trace = trace;
    *result = &table->base;
#define X(member, NAME) ", " #member
    return sqlite3_declare_vtab(database,
                                "CREATE TABLE x (id INTEGER, kind TEXT" EVENT_FIELDS(X) ")");
#undef X
}

static int disconnect_table(sqlite3_vtab *table) {
    free(table);
    return SQLITE_OK;
}

// There is only a scan. Its cost makes SQLite put it outermost in a join.
static int plan(sqlite3_vtab *table, sqlite3_index_info *info) {
    (void)table;
    info->estimatedCost = 1e12;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **result) {
    (void)table;
    *result = zeroed_array(1, sizeof(struct cursor));
    return SQLITE_OK;
}

static int fail_with(struct cursor *cursor, const struct error *error) {
    sqlite3_free(cursor->base.pVtab->zErrMsg);
    cursor->base.pVtab->zErrMsg = sqlite3_mprintf("%s", error->message);
    return SQLITE_ERROR;
}

static int end_scan(struct cursor *cursor) {
    struct error error;
    bool is_read = !cursor->events || trace_cursor_destroy(cursor->events, &error);
    cursor->events = NULL;
    return is_read ? SQLITE_OK : fail_with(cursor, &error);
}

static int close_cursor(sqlite3_vtab_cursor *base) {
    int result = end_scan((struct cursor *)base);
    free(base);
    return result;
}

static int advance(sqlite3_vtab_cursor *base) {
    struct cursor *cursor = (struct cursor *)base;
    cursor->id++;
    cursor->has_event = trace_cursor_next(cursor->events, &cursor->event);
    return cursor->has_event ? SQLITE_OK : end_scan(cursor);
}

static int start(sqlite3_vtab_cursor *base, int index, const char *name, int count,
                 sqlite3_value **values) {
    (void)index, (void)name, (void)count, (void)values;
    struct cursor *cursor = (struct cursor *)base;
    struct error error;
    end_scan(cursor);
    cursor->id = 0;
    cursor->events =
        trace_cursor_create(((struct table *)base->pVtab)->trace, &cursor->losses, &error);
    return cursor->events ? advance(base) : fail_with(cursor, &error);
}

static int has_ended(sqlite3_vtab_cursor *base) {
    return !((struct cursor *)base)->has_event;
}

static void give_kind(sqlite3_context *result, enum event_kind kind) {
    // Released queries know a holder scan by this name.
    const char *upper = kind == EVENT_SCAN ? "LOOK" : KINDS[kind];
    char name[32];
    size_t size = strlen(upper);
    for (size_t i = 0; i < size; i++)
        name[i] = (char)tolower(upper[i]);
    sqlite3_result_text(result, name, (int)size, SQLITE_TRANSIENT);
}

// A field that the kind does not have stays NULL.
static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column) {
    const struct cursor *cursor = (struct cursor *)base;
    const struct event *event = &cursor->event;
    unsigned field = (unsigned)(column - FIRST_FIELD);
    bool has_field = column >= FIRST_FIELD && event_has_field(event->kind, field);
    uint64_t value = has_field ? event->field[field] : 0;
    if (column == COLUMN_ID)
        sqlite3_result_int64(result, cursor->id);
    else if (column == COLUMN_KIND)
        give_kind(result, event->kind);
    else if (!has_field)
        return SQLITE_OK;
    else if (is_string_field(field))
        sqlite3_result_text(result, ((struct table *)base->pVtab)->trace->strings[value], -1,
                            SQLITE_STATIC);
    else if (field == FIELD_ORIGIN)
        sqlite3_result_text(result, ORIGINS[value], -1, SQLITE_STATIC);
    else if (field == FIELD_ENGINE)
        sqlite3_result_text(result, framework_of(value)->key, -1, SQLITE_STATIC);
    else if (value != BYTES_UNKNOWN)
        sqlite3_result_int64(result, (int64_t)value);
    return SQLITE_OK;
}

static int give_row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id) {
    *id = ((struct cursor *)base)->id;
    return SQLITE_OK;
}

bool event_table_add(sqlite3 *database, const struct trace *trace) {
    static const sqlite3_module MODULE = {.xConnect = connect_table,
                                          .xBestIndex = plan,
                                          .xDisconnect = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = start,
                                          .xNext = advance,
                                          .xEof = has_ended,
                                          .xColumn = give_column,
                                          .xRowid = give_row_id};
    return sqlite3_create_module(database, "events", &MODULE, (void *)trace) == SQLITE_OK;
}
