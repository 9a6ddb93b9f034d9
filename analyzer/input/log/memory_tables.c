#include "analyzer/input/log/memory_tables.h"

#include <math.h>
#include <stdio.h>

#include "analyzer/input/log/log_formats.h"
#include "analyzer/input/log/message_text.h"
#include "schema/tables.h"

// XLA lists every block before its statistics.
#define LINES_AFTER_MESSAGE 1000000
#define LINES_OF_SUMMARY 80
#define LONGEST_FIGURE 40

static const char *past(const char *line, const char *words) {
    const char *found = find_words(line, words);
    return found ? found + strlen(words) + strspn(found + strlen(words), " ") : NULL;
}

static double size_in(const char *text) {
    char figure[LONGEST_FIGURE + 1];
    size_t size = 0;
    for (size_t i = 0; i < LONGEST_FIGURE && text[i] && text[i] != '|'; i++)
        if (text[i] != ' ')
            figure[size++] = text[i];
    figure[size] = '\0';
    double bytes = message_size_at(figure);
    return bytes <= TRACE_MAX_BYTES ? bytes : 0;
}

#define COPY_UNTIL(target, text, ends) \
    snprintf(target, sizeof(target), "%.*s", (int)strcspn(text, ends), text)

static void read_buffer(struct peak_buffer *buffer, const char *line) {
    const char *value;
    if ((value = past(line, "Size:")))
        buffer->bytes = size_in(value);
    if ((value = past(line, "Shape:")))
        COPY_UNTIL(buffer->shape, value, " {");
    if ((value = past(line, "op_name=\"")))
        COPY_UNTIL(buffer->operation, value, "\"[");
    if ((value = past(line, "source_file=\"")))
        COPY_UNTIL(buffer->file, value, "\"");
    if ((value = past(line, "source_line=")))
        buffer->line = (uint32_t)strtoul(value, NULL, 10);
}

// "| Allocated memory | 1062 MB | 4877 MB | …", with the figures of now and of the peak.
static void read_row(const char *line, const char *title, double figures[2]) {
    const char *cell = past(line, title);
    for (int i = 0; i < 2 && cell && (cell = strchr(cell, '|')); i++)
        figures[i] = size_in(++cell);
}

static void read_summary(struct pool_summary_table *summary, const char *line) {
    if (past(line, "CUDA OOMs:"))
        summary->failures = size_in(past(line, "CUDA OOMs:"));
    read_row(line, "| Allocated memory", summary->allocated);
    read_row(line, "| GPU reserved memory", summary->reserved);
    if (summary->count == 1)
        summary->first_allocated = summary->allocated[0];
}

void memory_tables_expect(struct memory_tables *tables) {
    tables->lines_left = LINES_AFTER_MESSAGE;
}

void memory_tables_add_line(struct memory_tables *tables, const char *line) {
    const char *value = past(line, "CUDA memory summary, device ID");
    if (value) {
        tables->summary.count++;
        tables->summary.device = size_in(value);
        tables->lines_left = MAX(tables->lines_left, LINES_OF_SUMMARY);
    }
    if (!tables->lines_left)
        return;
    tables->lines_left--;
    if (tables->summary.count && strchr(line, '|')) {
        read_summary(&tables->summary, line);
    } else if ((value = past(line, "Limit:"))) {
        tables->limit = size_in(value);
    } else if ((value = past(line, "InUse:")) && !past(line, "MaxInUse:")) {
        tables->in_use = size_in(value);
    } else if ((value = past(line, "requested by op") ?: past(line, "[Op:"))) {
        COPY_UNTIL(tables->operation, value, " ]");
    } else if (past(line, "Peak buffers:")) {
        tables->buffer_count = 0;
        memset(tables->buffers, 0, sizeof tables->buffers);
    } else if ((value = past(line, "Buffer ")) &&
               strtoul(value, NULL, 10) == tables->buffer_count + 1) {
        tables->buffer_count++;
    } else if (tables->buffer_count && tables->buffer_count <= BUFFERS_KEPT) {
        read_buffer(&tables->buffers[tables->buffer_count - 1], line);
    }
}
