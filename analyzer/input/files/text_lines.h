// The lines of a text file as people save them, in any encoding and with any line ends, as UTF-8.
// Memory does not depend on the file's size.
#pragma once

#include <stddef.h>

#include "analyzer/input/files/stream.h"

// The rest of a longer line comes as further lines.
#define MAX_LINE_BYTES (256 << 10)

struct text_lines;

// `path` is for the error. The stream stays the caller's.
struct text_lines *text_lines_open(struct stream *stream, const char *path, struct error *error);
// Those in a stream's head, which is not read by this. NULL if they cannot be converted.
struct text_lines *text_lines_of_head(const struct stream *stream);
void text_lines_close(struct text_lines *lines);

struct text_line {
    char *text; // may be changed; ends in a NUL, and lasts until the next call
    size_t size;
    bool is_cut; // the file ends with no line end
};

// Leaves out empty lines.
bool text_lines_next(struct text_lines *lines, struct text_line *line);
