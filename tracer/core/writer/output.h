// Where the trace goes. No existing file is ever opened, so each process gets its own.
#pragma once

// Reads the settings and the working folder, which the job may change later.
void output_init(void);

// Creates the file, as a blank trace that only its owner can read, and returns its path. If it is
// not the one asked for, says so on stderr. NULL, after a warning, if no file can be made.
const char *output_create(void);

// Tells `analyzer run` that the tracer was here, and has made no trace.
void output_decline(void);
