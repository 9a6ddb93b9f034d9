#include "analyzer/input/log/oom_reader.h"

#include <math.h>
#include <stdio.h>

#include "analyzer/input/log/log_formats.h"

#define LINES_OF_A_MESSAGE 24
// Enough of each side of a line's end to show a word that was broken there.
#define SEAM_BYTES 10
// Of a longer line, only the part near a suspect word is searched.
#define SEARCHED_BYTES 2048

void oom_reader_deinit(struct oom_reader *reader) {
    traceback_clear(&reader->traceback);
    traceback_clear(&reader->pending_traceback);
}

// One failure is often told several times over, and not each time with its figures.
void oom_reader_flush(struct oom_reader *reader) {
    if (!reader->wording)
        return;
    struct oom_figures figures = oom_decode(reader->wording, reader->message.text, reader->start);
    struct oom_figures *kept = &reader->figures;
    reader->wording = NULL;
    if (!reader->count++ || !isnan(figures.requested) || isnan(kept->requested)) {
        *kept = figures;
    } else if (*figures.tensor) {
        memcpy(kept->tensor, figures.tensor, sizeof kept->tensor);
        kept->tensor_bytes = figures.tensor_bytes;
    }
}

static void remember(struct oom_reader *reader, const char *line, size_t size) {
    if (reader->recent_size + LEAD_BYTES + 2 > sizeof reader->recent) {
        memmove(reader->recent, reader->recent + reader->recent_size - LEAD_BYTES, LEAD_BYTES);
        reader->recent_size = LEAD_BYTES;
    }
    size_t kept = MIN(size, LEAD_BYTES);
    char *end = mempcpy(reader->recent + reader->recent_size, line + size - kept, kept);
    memcpy(end, "\n", 2);
    reader->recent_size += kept + 1;
}

static bool is_seam_suspect(const struct oom_reader *reader, const char *line, size_t size) {
    if (reader->recent_size <= SEAM_BYTES)
        return false;
    char seam[2 * SEAM_BYTES + 1];
    char *end = mempcpy(seam, reader->recent + reader->recent_size - 1 - SEAM_BYTES, SEAM_BYTES);
    *(char *)mempcpy(end, line, MIN(size, SEAM_BYTES)) = '\0';
    return oom_may_be_in(seam);
}

static void add_recent(const struct oom_reader *reader, struct message_text *message) {
    const char *line = reader->recent + reader->recent_size - MIN(reader->recent_size, LEAD_BYTES);
    for (const char *end; (end = strchr(line, '\n')); line = end + 1)
        message_add_line(message, line, (size_t)(end - line));
}

static bool begin_message(struct oom_reader *reader, const char *line, size_t size) {
    struct message_text message;
    for (size_t at = 0; at < size; at += SEARCHED_BYTES) {
        size_t lead = MIN(at, LEAD_BYTES);
        message.size = message.ends_in_space = false;
        *message.text = '\0';
        if (!at)
            add_recent(reader, &message);
        size_t from = message.size;
        message_add_line(&message, line + at - lead, MIN(size - at + lead, 2 * SEARCHED_BYTES));
        size_t start;
        const struct oom_wording *wording = oom_wording_in(message.text, from, &start);
        if (!wording || (start > from + lead + SEARCHED_BYTES && at + SEARCHED_BYTES < size))
            continue;
        oom_reader_flush(reader);
        reader->wording = wording;
        reader->message = message;
        reader->start = start;
        reader->lines_left = LINES_OF_A_MESSAGE;
        return true;
    }
    return false;
}

static void note_unknown(struct oom_reader *reader, const char *line) {
    bool tells = strcasestr(line, "out of memory") || strcasestr(line, "not enough memory") ||
                 strcasestr(line, "insufficient memory") || strstr(line, "ErrorOutOfMemory") ||
                 strstr(line, "to allocate CPU buffer") ||
                 strstr(line, "requires more system memory");
    if (!reader->wording && tells && !strstr(line, "_bfc") && !reader->unknown_lines++)
        snprintf(reader->first_unknown, sizeof reader->first_unknown, "%s", line);
}

void oom_reader_add_line(struct oom_reader *reader, const char *line, size_t size) {
    // A launcher puts the rank before each line.
    const char *rank = starts_with(line, "[rank") ? strstr(line, "]:") : NULL;
    size -= rank ? (size_t)(rank + 2 - line) : 0;
    line = rank ? rank + 2 : line;
    reader->lines++;
    bool is_suspect = oom_may_be_in(line) || is_seam_suspect(reader, line, size);
    // A wording's telling word may be on the line before its end.
    if ((is_suspect || reader->was_suspect) && begin_message(reader, line, size)) {
        memory_tables_expect(&reader->tables);
        if (reader->pending_traceback.lines) {
            traceback_clear(&reader->traceback);
            reader->traceback = reader->pending_traceback;
            reader->pending_traceback = (struct traceback){0};
        }
    } else {
        if (is_suspect)
            note_unknown(reader, line);
        traceback_add_line(&reader->pending_traceback, line);
        if (reader->wording)
            message_add_line(&reader->message, line, size);
        if (reader->wording && !--reader->lines_left)
            oom_reader_flush(reader);
    }
    memory_tables_add_line(&reader->tables, line);
    reader->was_suspect = is_suspect;
    remember(reader, line, size);
}
