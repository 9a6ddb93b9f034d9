// The bytes of an input, unpacked if they come packed. Of a zip, the first file.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "schema/error.h"

#define STREAM_HEAD_BYTES (256 << 10)

struct stream;

// "-" is standard input.
struct stream *stream_open(const char *path, struct error *error);
// False if what was read ended in damage or at a limit; `cause` then says which, without the path.
bool stream_close(struct stream *stream, struct error *cause);

bool stream_is_packed(const struct stream *stream);

// The first bytes, followed by a NUL. Only before the first read.
const char *stream_head(const struct stream *stream, size_t *size);

// Fewer than `size` only at the end.
size_t stream_read(struct stream *stream, void *bytes, size_t size);
