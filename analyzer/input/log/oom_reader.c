#include "analyzer/input/log/oom_reader.h"

#include <ctype.h>
#include <math.h>

#include "analyzer/base/containers.h"
#include "analyzer/input/log/log_formats.h"
#include "schema/tables.h"

#define LINES_OF_A_MESSAGE 12
#define LONGEST_SOURCE 240

static void clear(struct traceback_line **traceback) {
    FOR_EACH (line, *traceback) {
        free(line->file);
        free(line->function);
        free(line->source);
    }
    arrfree(*traceback);
}

void oom_reader_deinit(struct oom_reader *reader) {
    clear(&reader->traceback);
    clear(&reader->pending_traceback);
}

// One failure is often told several times over, and not each time with its figures.
void oom_reader_flush(struct oom_reader *reader) {
    struct oom_figures figures;
    bool is_decoded = reader->message_size && oom_decode(reader->message, &figures);
    reader->message_size = reader->lines_left = 0;
    if (is_decoded && (!reader->count++ || !isnan(figures.requested)))
        reader->figures = figures;
}

static void gather(struct oom_reader *reader, const char *line) {
    // A launcher puts the rank before each line.
    if (starts_with(line, "[rank") && strstr(line, "]:"))
        line = strstr(line, "]:") + 2;
    char *message = reader->message;
    for (bool is_done = false; !is_done && reader->message_size + 1 < MAX_MESSAGE_BYTES; line++) {
        is_done = !*line;
        bool is_space = is_done || isspace((unsigned char)*line);
        if (!is_space || (reader->message_size && message[reader->message_size - 1] != ' '))
            message[reader->message_size++] = is_space ? ' ' : *line;
    }
    message[reader->message_size] = '\0';
    if (!--reader->lines_left)
        oom_reader_flush(reader);
}

static char *trimmed_copy(const char *text) {
    text += strspn(text, " ");
    size_t size = strnlen(text, LONGEST_SOURCE);
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    return strndup(text, size);
}

// `File "train.py", line 12, in main`, and perhaps its source on the next line.
static void follow_traceback(struct oom_reader *reader, const char *line) {
    const char *file = find_words(line, "File \"");
    const char *number = file ? strstr(file, "\", line ") : NULL;
    const char *indent = reader->awaits_source && !file ? strstr(line, "    ") : NULL;
    if (indent)
        arrlast(reader->pending_traceback).source = trimmed_copy(indent);
    reader->awaits_source = false;
    if (!file && find_words(line, "Traceback (most"))
        clear(&reader->pending_traceback);
    if (!number || number < file + 6 || arrlen(reader->pending_traceback) >= TRACE_MAX_STACK_DEPTH)
        return;
    const char *function = strstr(number, ", in ");
    struct traceback_line frame = {strndup(file + 6, MIN((size_t)(number - file - 6), PATH_MAX)),
                                   trimmed_copy(function ? function + 5 : ""), NULL,
                                   (uint32_t)strtoul(number + strlen("\", line "), NULL, 10)};
    arrput(reader->pending_traceback, frame);
    reader->awaits_source = true;
}

void oom_reader_add_line(struct oom_reader *reader, const char *line) {
    if (oom_begins_in(line)) {
        oom_reader_flush(reader);
        reader->lines_left = LINES_OF_A_MESSAGE;
        reader->awaits_source = false;
        if (reader->pending_traceback) {
            clear(&reader->traceback);
            reader->traceback = reader->pending_traceback;
            reader->pending_traceback = NULL;
        }
    } else {
        follow_traceback(reader, line);
    }
    if (reader->lines_left)
        gather(reader, line);
}
