// Finds the last out-of-memory message among a log's lines, with the traceback that led to it. A
// message may have been wrapped over several lines.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "analyzer/input/log/oom_wordings.h"

#define MAX_MESSAGE_BYTES 4096

struct traceback_line {
    char *file;
    char *function;
    char *source;
    uint32_t line;
};

struct oom_reader {
    uint64_t count;
    struct oom_figures figures;
    struct traceback_line *traceback; // an stb_ds array, outermost first

    struct traceback_line *pending_traceback;
    char message[MAX_MESSAGE_BYTES];
    size_t message_size;
    unsigned lines_left;
    bool awaits_source;
};

void oom_reader_deinit(struct oom_reader *reader);

void oom_reader_add_line(struct oom_reader *reader, const char *line);
// Ends a message that was still being gathered.
void oom_reader_flush(struct oom_reader *reader);
