// gzip, zstd, xz, bzip2 and zip, each read from front to back so that a pipe or a cut file will do.
#pragma once

#include "analyzer/input/files/stream.h"

// A zip may hold a gzip file, but no more.
#define MAX_PACKINGS 2

// By a stream's first bytes: whether it is packed in one of those ways, or the name of another.
bool is_packed(const struct stream *stream);
const char *other_packing(const struct stream *stream);

struct unpacker;

struct unpacker *unpacker_create(struct stream *packed);
void unpacker_destroy(struct unpacker *unpacker);

// 0 at the end. On damage it says what, and must not be called again.
size_t unpacker_read(struct unpacker *unpacker, char *bytes, size_t size, struct error *damage);
