// The open file behind a trace, which its reader and its cursors share.
#pragma once

#include <obstack.h>
#include <sqlite3.h>

#include "schema/trace_reader.h"

struct trace_file {
    char *path;
    sqlite3 *database;
    struct obstack texts;
    struct obstack reloaded_texts; // of the tables whose rows can change
    struct setting *run;
    size_t run_count;
    uint16_t *stack_depths;
    int64_t last_chunk;
    uint64_t missing_bytes; // from its end; each table is then read as far as it goes
    bool has_lost_chunks;
};

// Explains the database's last error, and returns false.
bool trace_file_fail(const struct trace_file *file, struct error *error);
