#include "analyzer/input/files/unpackers.h"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/text.h"

#define INPUT_BYTES (64 << 10)

static const struct packing {
    const char *name;
    size_t offset;
    const char *magic;
    int (*support)(struct archive *archive);
    bool is_refused;
} PACKINGS[] = {
    // By zlib: libarchive would drop the last 64 KiB of a file that is cut, as a killed job's is.
    {"gzip", 0, "\x1f\x8b", NULL, false},
    {"zstd", 0, "\x28\xb5\x2f\xfd", archive_read_support_filter_zstd, false},
    {"xz", 0, "\3757zXZ", archive_read_support_filter_xz, false},
    {"bzip2", 4, "1AY&SY", archive_read_support_filter_bzip2, false},
    {"zip", 0, "PK\3\4", archive_read_support_format_zip_streamable, false},
    {"7-Zip", 0, "7z\xbc\xaf", NULL, true},
    {"RAR", 0, "Rar!\x1a", NULL, true},
    {"tar", 257, "ustar", NULL, true},
};

struct unpacker {
    struct stream *packed;
    struct archive *archive; // NULL for gzip
    bool is_open;
    z_stream zlib;
    bool is_between_members;
    uint8_t input[INPUT_BYTES];
};

static const struct packing *packing_of(const struct stream *stream) {
    size_t size;
    const char *head = stream_head(stream, &size);
    for (const struct packing *each = PACKINGS; each < PACKINGS + COUNT_OF(PACKINGS); each++)
        if (size > each->offset && starts_with(head + each->offset, each->magic))
            return each;
    return NULL;
}

bool is_packed(const struct stream *stream) {
    const struct packing *packing = packing_of(stream);
    return packing && !packing->is_refused;
}

const char *other_packing(const struct stream *stream) {
    const struct packing *packing = packing_of(stream);
    return packing && packing->is_refused ? packing->name : NULL;
}

struct unpacker *unpacker_create(struct stream *packed) {
    struct unpacker *unpacker = zeroed_array(1, sizeof *unpacker);
    const struct packing *packing = packing_of(packed);
    unpacker->packed = packed;
    if (packing->support) {
        unpacker->archive = archive_read_new();
        archive_read_support_format_raw(unpacker->archive);
        packing->support(unpacker->archive);
    } else {
        inflateInit2(&unpacker->zlib, 16 + MAX_WBITS);
    }
    return unpacker;
}

void unpacker_destroy(struct unpacker *unpacker) {
    archive_read_free(unpacker->archive);
    inflateEnd(&unpacker->zlib);
    free(unpacker);
}

static la_ssize_t read_packed(struct archive *archive, void *context, const void **bytes) {
    (void)archive;
    struct unpacker *unpacker = context;
    *bytes = unpacker->input;
    return (la_ssize_t)stream_read(unpacker->packed, unpacker->input, INPUT_BYTES);
}

static bool is_users_file(struct archive_entry *entry) {
    const char *name = archive_entry_pathname(entry) ?: "";
    return archive_entry_filetype(entry) == AE_IFREG && !starts_with(name, "__MACOSX") &&
           !ends_with(name, ".DS_Store");
}

static bool open_first_file(struct unpacker *unpacker, struct error *damage) {
    struct archive *archive = unpacker->archive;
    struct archive_entry *entry = NULL;
    int result = archive_read_open(archive, unpacker, NULL, read_packed, NULL);
    // It unpacks a packing inside the same one by itself, and counts the plain bytes as a filter.
    if (archive_filter_count(archive) > MAX_PACKINGS + 1)
        return fail(damage, "it is packed more than %d times over. Unpack it first", MAX_PACKINGS);
    while ((result == ARCHIVE_OK || result == ARCHIVE_WARN) && !(entry && is_users_file(entry)))
        result = archive_read_next_header(archive, &entry);
    if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
        return fail(damage, "%s", archive_error_string(archive) ?: "no file was found in it");
    return !archive_entry_is_encrypted(entry) ||
           fail(damage, "its file is encrypted. Unzip it first");
}

// gzip files may be joined end to end, or padded.
static size_t read_gzip(struct unpacker *unpacker, char *bytes, size_t size, struct error *damage) {
    z_stream *zlib = &unpacker->zlib;
    zlib->next_out = (Bytef *)bytes;
    zlib->avail_out = (uInt)MIN(size, UINT32_MAX);
    while (zlib->avail_out && !*damage->message) {
        if (!zlib->avail_in)
            zlib->avail_in = (uInt)read_packed(NULL, unpacker, (const void **)&zlib->next_in);
        if (unpacker->is_between_members && (!zlib->avail_in || *zlib->next_in != 0x1f))
            break;
        int result = inflate(zlib, Z_NO_FLUSH);
        if ((unpacker->is_between_members = result == Z_STREAM_END))
            inflateReset(zlib);
        else if (result != Z_OK)
            fail(damage, "%s", zlib->msg ?: "unexpected end of file");
    }
    return (size_t)((char *)zlib->next_out - bytes);
}

size_t unpacker_read(struct unpacker *unpacker, char *bytes, size_t size, struct error *damage) {
    if (!unpacker->archive)
        return read_gzip(unpacker, bytes, size, damage);
    if (!unpacker->is_open && !(unpacker->is_open = open_first_file(unpacker, damage)))
        return 0;
    // A read that fails gives nothing, so each asks for little.
    la_ssize_t count = archive_read_data(unpacker->archive, bytes, MIN(size, 4096));
    if (count < 0)
        fail(damage, "%s", archive_error_string(unpacker->archive) ?: "unexpected end of file");
    return (size_t)MAX(count, 0);
}
