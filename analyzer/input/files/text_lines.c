#include "analyzer/input/files/text_lines.h"

#include <errno.h>
#include <iconv.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/escape.h"

#define READ_BYTES ((size_t)MAX_LINE_BYTES)
// A unit of UTF-16 becomes at most three bytes.
#define BUFFER_BYTES (MAX_LINE_BYTES + 2 * READ_BYTES + 1)
#define SNIFFED_BYTES 512

struct text_lines {
    struct stream *stream;
    iconv_t from_utf16; // NULL for any other text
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
    // Half of a surrogate pair is left out.
    while (iconv(lines->from_utf16, &in, &lines->raw_size, &lines->end, &room) == (size_t)-1 &&
           errno == EILSEQ) {
        in += 2;
        lines->raw_size -= 2;
    }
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
    if (lines->from_utf16) {
        convert(lines);
    } else {
        lines->end = mempcpy(lines->end, lines->raw, lines->raw_size);
        lines->raw_size = 0;
    }
    unify_line_ends(lines->at + kept, lines->end);
}

// Logs are mostly ASCII, which in UTF-16 has a NUL in every other byte.
static const char *sniff_utf16(const char *bytes, size_t size) {
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
        return "UTF-16";
    size_t nuls[2] = {0};
    size = MIN(size, SNIFFED_BYTES);
    for (size_t i = 0; i < size; i++)
        nuls[i % 2] += !bytes[i];
    if (MAX(nuls[0], nuls[1]) * 3 <= size || MIN(nuls[0], nuls[1]) * 16 > size)
        return NULL;
    return nuls[1] > nuls[0] ? "UTF-16LE" : "UTF-16BE";
}

static bool choose_encoding(struct text_lines *lines, const char *path, struct error *error) {
    const char *utf16 = sniff_utf16(lines->raw, lines->raw_size);
    if (!utf16)
        return true;
    iconv_t converter = iconv_open("UTF-8", utf16);
    if (converter == (iconv_t)-1)
        return fail(error, "%s is UTF-16, which this system cannot convert. Save it as UTF-8",
                    path);
    lines->from_utf16 = converter;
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
    if (lines && lines->from_utf16)
        iconv_close(lines->from_utf16);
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

char *text_to_utf8(const char *text) {
    size_t size = strlen(text);
    size_t room = 2 * size;
    char *result = zeroed_array(room + 1, 1);
    AUTO_FREE char *escaped = escape_invalid_utf8(text);
    iconv_t converter = strcmp(escaped, text) == 0 ? (iconv_t)-1 : iconv_open("UTF-8", "GB18030");
    char *out = result;
    if (converter == (iconv_t)-1 ||
        iconv(converter, &(char *){(char *)text}, &size, &out, &room) == (size_t)-1)
        memcpy(result, text, strlen(text) + 1);
    if (converter != (iconv_t)-1)
        iconv_close(converter);
    return result;
}
