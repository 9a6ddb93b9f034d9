// Prints the answer to a query.
#include "analyzer/base/containers.h"
#include "analyzer/base/escape.h"
#include "analyzer/output/export/database.h"
#include "analyzer/output/json/json_values.h"

// A spreadsheet would run a text that begins like a formula, but not after an apostrophe.
static void put_csv_text(const char *text, FILE *out) {
    AUTO_FREE char *safe = escape_for_terminal(text);
    bool is_formula = *safe && strchr("=+-@", safe[strspn(safe, " ")]);
    if (!is_formula && !strpbrk(safe, ",\";")) {
        fputs(safe, out);
        return;
    }
    fputs(is_formula ? "\"'" : "\"", out);
    for (const char *at = safe; *at; at++) {
        if (*at == '"')
            putc('"', out);
        putc(*at, out);
    }
    putc('"', out);
}

static void put_line(sqlite3_stmt *row, bool is_heading, enum row_style style, FILE *out) {
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        int type = is_heading ? SQLITE_TEXT : sqlite3_column_type(row, i);
        const char *text =
            is_heading ? sqlite3_column_name(row, i) : (const char *)sqlite3_column_text(row, i);
        if (i)
            putc(style == ROWS_CSV ? ',' : '\t', out);
        if (!text || type == SQLITE_INTEGER || type == SQLITE_FLOAT) {
            fputs(text ?: "", out);
        } else if (style == ROWS_CSV) {
            put_csv_text(text, out);
        } else {
            AUTO_FREE char *safe = escape_for_terminal(text);
            fputs(safe, out);
        }
    }
    putc('\n', out);
}

static void put_object(sqlite3_stmt *row, FILE *out) {
    yajl_val object = json_object();
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        int type = sqlite3_column_type(row, i);
        json_set(object, sqlite3_column_name(row, i),
                 type == SQLITE_INTEGER ? json_integer(sqlite3_column_int64(row, i))
                 : type == SQLITE_FLOAT ? json_real(sqlite3_column_double(row, i))
                                        : text_value((const char *)sqlite3_column_text(row, i)));
    }
    json_write(object, JSON_EXACT, out);
}

static bool put_rows(sqlite3_stmt *rows, enum row_style style, FILE *out) {
    int result = sqlite3_step(rows);
    if (!sqlite3_column_count(rows) || (result != SQLITE_ROW && result != SQLITE_DONE))
        return result == SQLITE_DONE;
    if (style == ROWS_JSON)
        putc('[', out);
    else
        put_line(rows, true, style, out);
    for (const char *separator = "\n"; result == SQLITE_ROW && !ferror(out); separator = ",\n") {
        if (style == ROWS_JSON) {
            fputs(separator, out);
            put_object(rows, out);
        } else {
            put_line(rows, false, style, out);
        }
        result = sqlite3_step(rows);
    }
    if (style == ROWS_JSON)
        fputs("\n]\n", out);
    return result == SQLITE_DONE || result == SQLITE_ROW;
}

static bool explain_failure(const char *message, struct error *error) {
    if (starts_with(message, "too many attached"))
        return fail(error, "a query cannot attach or write other files. For a database of your "
                           "own: analyzer export --format sqlite");
    return fail(error, "the query failed: %s. analyzer sql --help lists the tables", message);
}

bool database_print(const struct database *database, const char *sql, enum row_style style,
                    FILE *out, struct error *error) {
    // ATTACH and VACUUM INTO would let a query write to any file.
    sqlite3_limit(database->handle, SQLITE_LIMIT_ATTACHED, 0);
    bool is_done = true;
    while (*sql && is_done) {
        sqlite3_stmt *rows;
        is_done = (sqlite3_prepare_v2(database->handle, sql, -1, &rows, &sql) == SQLITE_OK &&
                   (!rows || put_rows(rows, style, out))) ||
                  explain_failure(sqlite3_errmsg(database->handle), error);
        sqlite3_finalize(rows);
    }
    return is_done;
}
