// Tells a trace from any other file by its first bytes, before SQLite parses any of it.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "schema/error.h"

// On failure, says what the file is instead.
bool trace_check_identity(const char *path, struct error *error);

// Whether a file that begins with these bytes is a trace.
bool trace_header_is_ours(const void *header, size_t size);

// Whether this is a regular file that has content, and does not begin as a database does.
bool trace_is_other_file(const char *path);

// Whether a writer was killed in the middle of a commit, or is in one now.
bool trace_has_journal(const char *path);
// Refuses a journal that no tracer wrote: SQLite would read and delete the file that it names.
bool trace_check_journal(const char *path, struct error *error);
// Whether another program has switched it to SQLite's write-ahead log.
bool trace_writes_ahead(const char *path);

// False on a filesystem that has no locks, as some clusters' do not.
bool trace_locks_work(const char *path);

// How much shorter the file is than its header says, as after a copy that was cut off.
uint64_t trace_missing_bytes(const char *path);

// Whether the name is taken by a device, a pipe or a socket, none of which can hold a trace.
bool trace_name_is_special(const char *path);
