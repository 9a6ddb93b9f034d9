// An input as an SQLite database in memory, whose events stay compressed. tables.sql has the rest.
#pragma once

#include <sqlite3.h>
#include <stdio.h>

#include "analyzer/input/input.h"

struct database {
    struct trace *trace;
    sqlite3 *handle;
};

// The caller closes it whether or not this succeeds.
bool database_open(struct database *database, struct input input, struct error *error);
// Fills the table `tensors`, which takes a pass over the events.
bool database_add_tensors(const struct database *database, struct error *error);
void database_close(struct database *database);

enum row_style {
    ROWS_TEXT, // with tabs, and safe for a terminal
    ROWS_CSV,
    ROWS_JSON
};

// Runs each statement in `sql`, and prints the rows of those that give any.
bool database_print(const struct database *database, const char *sql, enum row_style style,
                    FILE *out, struct error *error);
