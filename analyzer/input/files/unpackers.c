#include "analyzer/input/files/unpackers.h"

#include <zlib.h>
#include <zstd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"

#define INPUT_BYTES (64 << 10)
#define CUT_SHORT "unexpected end of file"

// A zip's header before each file, from PKWARE's APPNOTE.
enum {
    ZIP_HEADER_BYTES = 30,
    ZIP_FLAGS_AT = 6,
    ZIP_METHOD_AT = 8,
    ZIP_SIZE_AT = 18,
    ZIP_NAME_BYTES_AT = 26,
    ZIP_EXTRA_BYTES_AT = 28,
    ZIP_ENCRYPTED = 1,
    ZIP_STORED = 0,
    ZIP_DEFLATED = 8,
    ZIP_DESCRIPTOR_BYTES = 24
};

enum method {
    METHOD_NONE,
    METHOD_GZIP,
    METHOD_ZSTD,
    METHOD_ZIP, // until its file is found
    METHOD_DEFLATE,
    METHOD_STORED
};

struct unpacker {
    struct stream *packed;
    enum method method;
    z_stream zlib;
    ZSTD_DStream *zstd;
    uint64_t stored_left;
    bool is_at_boundary; // where the data may end
    uint8_t input[INPUT_BYTES];
    size_t at;
    size_t size;
};

static bool has_magic(const struct stream *stream, size_t offset, const char *magic) {
    size_t size;
    const char *head = stream_head(stream, &size);
    return size > offset && starts_with(head + offset, magic);
}

static enum method method_of(const struct stream *stream) {
    return has_magic(stream, 0, "\x1f\x8b")           ? METHOD_GZIP
           : has_magic(stream, 0, "\x28\xb5\x2f\xfd") ? METHOD_ZSTD
           : has_magic(stream, 0, "PK\3\4")           ? METHOD_ZIP
                                                      : METHOD_NONE;
}

bool is_packed(const struct stream *stream) {
    return method_of(stream) != METHOD_NONE;
}

const char *other_packing(const struct stream *stream) {
    static const struct {
        size_t offset;
        const char *magic;
        const char *name;
    } OTHERS[] = {{0, "\3757zXZ", "xz"},
                  {4, "1AY&SY", "bzip2"},
                  {0, "7z\xbc\xaf", "7-Zip"},
                  {0, "Rar!\x1a", "RAR"},
                  {257, "ustar", "tar"}};
    for (size_t i = 0; i < COUNT_OF(OTHERS); i++)
        if (has_magic(stream, OTHERS[i].offset, OTHERS[i].magic))
            return OTHERS[i].name;
    return NULL;
}

struct unpacker *unpacker_create(struct stream *packed) {
    struct unpacker *unpacker = zeroed_array(1, sizeof *unpacker);
    unpacker->packed = packed;
    unpacker->method = method_of(packed);
    if (unpacker->method == METHOD_ZSTD)
        unpacker->zstd = ZSTD_createDStream();
    else
        inflateInit2(&unpacker->zlib,
                     unpacker->method == METHOD_GZIP ? 16 + MAX_WBITS : -MAX_WBITS);
    return unpacker;
}

void unpacker_destroy(struct unpacker *unpacker) {
    ZSTD_freeDStream(unpacker->zstd);
    inflateEnd(&unpacker->zlib);
    free(unpacker);
}

// False if fewer than this many bytes are left.
static bool have(struct unpacker *unpacker, size_t wanted) {
    size_t left = unpacker->size - unpacker->at;
    if (left < wanted) {
        memmove(unpacker->input, unpacker->input + unpacker->at, left);
        unpacker->at = 0;
        unpacker->size =
            left + stream_read(unpacker->packed, unpacker->input + left, INPUT_BYTES - left);
    }
    return unpacker->size - unpacker->at >= wanted;
}

static uint64_t number_at(const struct unpacker *unpacker, size_t offset, size_t size) {
    uint64_t number = 0;
    while (size--)
        number = number << 8 | unpacker->input[unpacker->at + offset + size];
    return number;
}

static void skip(struct unpacker *unpacker, uint64_t bytes) {
    while (bytes && have(unpacker, 1)) {
        size_t count = MIN(bytes, unpacker->size - unpacker->at);
        unpacker->at += count;
        bytes -= count;
    }
}

// An entry that was written as a stream has a descriptor after it.
static bool find_zip_header(struct unpacker *unpacker) {
    for (int i = 0; i <= ZIP_DESCRIPTOR_BYTES && have(unpacker, ZIP_HEADER_BYTES); i++) {
        if (memcmp(unpacker->input + unpacker->at, "PK\3\4", 4) == 0)
            return true;
        unpacker->at++;
    }
    return false;
}

static bool enter_zip(struct unpacker *unpacker, struct error *damage) {
    while (find_zip_header(unpacker)) {
        uint64_t flags = number_at(unpacker, ZIP_FLAGS_AT, 2);
        uint64_t method = number_at(unpacker, ZIP_METHOD_AT, 2);
        uint64_t bytes = number_at(unpacker, ZIP_SIZE_AT, 4);
        size_t name_bytes = number_at(unpacker, ZIP_NAME_BYTES_AT, 2);
        size_t extra_bytes = number_at(unpacker, ZIP_EXTRA_BYTES_AT, 2);
        unpacker->at += ZIP_HEADER_BYTES;
        if (!have(unpacker, name_bytes))
            break;
        AUTO_FREE char *name = strndup((char *)unpacker->input + unpacker->at, name_bytes);
        skip(unpacker, name_bytes + extra_bytes);
        if (ends_with(name, "/") || starts_with(name, "__MACOSX") || ends_with(name, ".DS_Store")) {
            skip(unpacker, bytes);
            continue;
        }
        if (flags & ZIP_ENCRYPTED || (method != ZIP_STORED && method != ZIP_DEFLATED))
            return fail(damage, "its file is encrypted, or packed in a rare way. Unzip it first");
        unpacker->method = method == ZIP_STORED ? METHOD_STORED : METHOD_DEFLATE;
        unpacker->stored_left = bytes && bytes != UINT32_MAX ? bytes : UINT64_MAX;
        return true;
    }
    return fail(damage, "no file was found in this zip");
}

static size_t copy_stored(struct unpacker *unpacker, char *bytes, size_t size) {
    size_t count = MIN(MIN(size, unpacker->size - unpacker->at), unpacker->stored_left);
    memcpy(bytes, unpacker->input + unpacker->at, count);
    unpacker->at += count;
    unpacker->stored_left -= count;
    unpacker->is_at_boundary = !unpacker->stored_left || unpacker->stored_left > UINT32_MAX;
    return count;
}

static size_t run_zlib(struct unpacker *unpacker, char *bytes, size_t size, struct error *damage) {
    z_stream *zlib = &unpacker->zlib;
    if (unpacker->is_at_boundary)
        inflateReset(zlib);
    zlib->next_in = unpacker->input + unpacker->at;
    zlib->avail_in = (uInt)(unpacker->size - unpacker->at);
    zlib->next_out = (Bytef *)bytes;
    zlib->avail_out = (uInt)MIN(size, UINT32_MAX);
    int result = inflate(zlib, Z_NO_FLUSH);
    unpacker->at = unpacker->size - zlib->avail_in;
    unpacker->is_at_boundary = result == Z_STREAM_END;
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
        fail(damage, "%s", zlib->msg ?: zError(result));
    return (size_t)((char *)zlib->next_out - bytes);
}

static size_t run_zstd(struct unpacker *unpacker, char *bytes, size_t size, struct error *damage) {
    ZSTD_inBuffer in = {unpacker->input, unpacker->size, unpacker->at};
    ZSTD_outBuffer out = {bytes, size, 0};
    size_t result = ZSTD_decompressStream(unpacker->zstd, &out, &in);
    unpacker->at = in.pos;
    unpacker->is_at_boundary = !result;
    if (ZSTD_isError(result))
        fail(damage, "%s", ZSTD_getErrorName(result));
    return out.pos;
}

// gzip files may be joined end to end, or padded.
static bool has_ended(struct unpacker *unpacker) {
    if (unpacker->method == METHOD_STORED)
        return !unpacker->stored_left || (unpacker->is_at_boundary && !have(unpacker, 1));
    return unpacker->is_at_boundary &&
           (unpacker->method == METHOD_DEFLATE || !have(unpacker, 1) ||
            (unpacker->method == METHOD_GZIP && unpacker->input[unpacker->at] != 0x1f));
}

size_t unpacker_read(struct unpacker *unpacker, char *bytes, size_t size, struct error *damage) {
    if (unpacker->method == METHOD_ZIP && !enter_zip(unpacker, damage))
        return 0;
    size_t count = 0;
    while (!count && !*damage->message && !has_ended(unpacker)) {
        bool has_input = have(unpacker, 1);
        count = unpacker->method == METHOD_STORED ? copy_stored(unpacker, bytes, size)
                : unpacker->method == METHOD_ZSTD ? run_zstd(unpacker, bytes, size, damage)
                                                  : run_zlib(unpacker, bytes, size, damage);
        if (!count && !has_input && !unpacker->is_at_boundary)
            fail(damage, CUT_SHORT);
    }
    return count;
}
