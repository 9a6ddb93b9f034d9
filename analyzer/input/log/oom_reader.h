// Finds the last out-of-memory message among a log's lines, with the traceback that led to it and
// the tables that follow. A message may have been wrapped anywhere, even inside a word.
#pragma once

#include "analyzer/input/log/memory_tables.h"
#include "analyzer/input/log/message_text.h"
#include "analyzer/input/log/traceback.h"

// A message may start this far before the words by which it is known.
#define LEAD_BYTES 512

struct oom_reader {
    uint64_t count;
    struct oom_figures figures;
    struct traceback traceback;
    struct memory_tables tables;
    uint64_t lines;
    uint64_t unknown_lines; // that tell of running out in words that are not known
    char first_unknown[MAX_NAME_BYTES];

    struct traceback pending_traceback;
    char recent[4 * LEAD_BYTES]; // the last lines, each with its end
    size_t recent_size;
    bool was_suspect;
    const struct oom_wording *wording; // of the message that is being gathered
    struct message_text message;
    size_t start; // of its wording
    unsigned lines_left;
};

void oom_reader_deinit(struct oom_reader *reader);

void oom_reader_add_line(struct oom_reader *reader, const char *line, size_t size);
// Ends a message that was still being gathered.
void oom_reader_flush(struct oom_reader *reader);

static inline uint64_t oom_reader_found(const struct oom_reader *reader) {
    return reader->count + reader->tables.summary.count;
}
