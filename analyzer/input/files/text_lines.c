#include "analyzer/input/files/text_lines.h"

#include <iconv.h>
#include <unicode/ucsdet.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"

#define READ_BYTES ((size_t)MAX_LINE_BYTES)
// A byte becomes at most three.
#define BUFFER_BYTES (MAX_LINE_BYTES + 3 * READ_BYTES + 1)

// Stands in for ICU's 30 MB of tables, which telling an encoding does not use.
const char U_ICUDATA_ENTRY_POINT[64] = {0};

struct text_lines {
    struct stream *stream;
    iconv_t converter; // NULL for UTF-8
    char raw[READ_BYTES];
    size_t raw_size; // read, but not yet converted
    char buffer[BUFFER_BYTES];
    char *at;
    char *end;
    bool is_drained;
};

static void read_raw(struct text_lines *lines) {
    size_t size = lines->stream ? stream_read(lines->stream, lines->raw + lines->raw_size,
                                              READ_BYTES - lines->raw_size)
                                : 0;
    lines->is_drained = !size;
    lines->raw_size += size;
}

static void convert(struct text_lines *lines) {
    char *in = lines->raw;
    size_t room = (size_t)(lines->buffer + BUFFER_BYTES - 1 - lines->end);
    iconv(lines->converter, &in, &lines->raw_size, &lines->end, &room);
    memmove(lines->raw, in, lines->raw_size);
}

// Carriage returns end lines too, as a progress bar's do. A crash can leave NULs in a file.
static void unify_line_ends(char *text, const char *end) {
    static const char OTHERS[] = {'\r', '\0'};
    for (size_t i = 0; i < sizeof OTHERS; i++)
        for (char *at = text; (at = memchr(at, OTHERS[i], (size_t)(end - at)));)
            *at++ = '\n';
}

static void refill(struct text_lines *lines) {
    size_t kept = (size_t)(lines->end - lines->at);
    lines->at = memmove(lines->buffer, lines->at, kept);
    lines->end = lines->at + kept;
    if (lines->converter) {
        convert(lines);
    } else {
        lines->end = mempcpy(lines->end, lines->raw, lines->raw_size);
        lines->raw_size = 0;
    }
    unify_line_ends(lines->at + kept, lines->end);
}

static bool choose_encoding(struct text_lines *lines, const char *path, struct error *error) {
    UErrorCode status = U_ZERO_ERROR;
    UCharsetDetector *detector = ucsdet_open(&status);
    ucsdet_setText(detector, lines->raw, (int32_t)lines->raw_size, &status);
    const char *encoding = ucsdet_getName(ucsdet_detect(detector, &status), &status) ?: "UTF-8";
    ucsdet_close(detector);
    // ISO 8859 is also ICU's name for plain ASCII, which may go on as UTF-8.
    if (strcmp(encoding, "UTF-8") == 0 || starts_with(encoding, "ISO-8859"))
        return true;
    iconv_t converter = iconv_open("UTF-8//IGNORE", encoding);
    if (converter == (iconv_t)-1)
        return fail(error, "%s is in %s, which this system cannot convert. Save it as UTF-8", path,
                    encoding);
    lines->converter = converter;
    return true;
}

// With no stream, only the bytes that are given are read.
static struct text_lines *create(struct stream *stream, const char *bytes, size_t size,
                                 const char *path, struct error *error) {
    struct text_lines *lines = zeroed_array(1, sizeof *lines);
    lines->stream = stream;
    lines->at = lines->end = lines->buffer;
    lines->raw_size = MIN(size, READ_BYTES);
    memcpy(lines->raw, bytes, lines->raw_size);
    read_raw(lines);
    if (!choose_encoding(lines, path, error)) {
        text_lines_close(lines);
        return NULL;
    }
    refill(lines);
    if (strncmp(lines->at, "\xef\xbb\xbf", 3) == 0)
        lines->at += 3;
    return lines;
}

struct text_lines *text_lines_open(struct stream *stream, const char *path, struct error *error) {
    return create(stream, "", 0, path, error);
}

struct text_lines *text_lines_of_head(const struct stream *stream) {
    size_t size;
    const char *head = stream_head(stream, &size);
    return create(NULL, head, size, "", &(struct error){0});
}

void text_lines_close(struct text_lines *lines) {
    if (lines && lines->converter)
        iconv_close(lines->converter);
    free(lines);
}

bool text_lines_next(struct text_lines *lines, struct text_line *line) {
    for (;;) {
        size_t size = (size_t)(lines->end - lines->at);
        char *newline = memchr(lines->at, '\n', size);
        if (!newline && size < MAX_LINE_BYTES && !lines->is_drained) {
            read_raw(lines);
            refill(lines);
            continue;
        }
        if (!size)
            return false;
        *line =
            (struct text_line){lines->at, newline ? (size_t)(newline - lines->at) : size, !newline};
        line->text[line->size] = '\0';
        lines->at = newline ? newline + 1 : lines->end;
        if (line->size)
            return true;
    }
}
