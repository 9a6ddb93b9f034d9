#include "analyzer/input/files/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/base/containers.h"
#include "analyzer/base/meter.h"
#include "analyzer/input/files/unpackers.h"

// Real recordings unpack to under 100 times their size.
#define MAX_EXPANSION 500
#define UNCHECKED_BYTES (64 * MIB)

struct stream {
    int file;              // if there is no `packed`
    uint64_t file_bytes;   // 0 if that is not known
    struct stream *packed; // what this one unpacks
    struct unpacker *unpacker;
    uint64_t produced;
    struct error damage;
    char head[STREAM_HEAD_BYTES + 1];
    size_t head_size;
    size_t head_read;
    bool has_ended;
};

static uint64_t bytes_on_disk(const struct stream *stream) {
    while (stream->packed)
        stream = stream->packed;
    return stream->produced;
}

static size_t read_file(struct stream *stream, char *bytes, size_t size) {
    meter_show(stream->file_bytes ? (double)stream->produced / (double)stream->file_bytes : -1);
    ssize_t count;
    do
        count = read(stream->file, bytes, size);
    while (count < 0 && errno == EINTR);
    if (count < 0)
        fail(&stream->damage, "%s", strerror(errno));
    return (size_t)MAX(count, 0);
}

static size_t produce(struct stream *stream, char *bytes, size_t size) {
    size_t done = 0;
    while (done < size && !stream->has_ended) {
        size_t count = stream->packed ? unpacker_read(stream->unpacker, bytes + done, size - done,
                                                      &stream->damage)
                                      : read_file(stream, bytes + done, size - done);
        done += count;
        stream->produced += count;
        if (stream->produced > MAX(UNCHECKED_BYTES, MAX_EXPANSION * bytes_on_disk(stream)))
            fail(&stream->damage, "it unpacks to over %d times its size. Unpack it yourself first",
                 MAX_EXPANSION);
        stream->has_ended = !count || *stream->damage.message;
    }
    return done;
}

static struct stream *create(int file, struct stream *packed) {
    struct stream *stream = zeroed_array(1, sizeof *stream);
    stream->file = file;
    struct stat status;
    stream->file_bytes = !packed && fstat(file, &status) == 0 ? (uint64_t)status.st_size : 0;
    stream->packed = packed;
    stream->unpacker = packed ? unpacker_create(packed) : NULL;
    stream->head_size = produce(stream, stream->head, STREAM_HEAD_BYTES);
    return stream;
}

struct stream *stream_open(const char *path, struct error *error) {
    int file = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        fail(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    struct stream *stream = create(file, NULL);
    for (int packings = 0; packings < MAX_PACKINGS && is_packed(stream); packings++)
        stream = create(-1, stream);
    const char *other = other_packing(stream);
    if (is_packed(stream))
        fail(error, "%s is packed more than %d times over. Unpack it first", path, MAX_PACKINGS);
    else if (other)
        fail(error,
             "%s is packed with %s; only gzip, zstd, xz, bzip2 and zip are read. Unpack it first",
             path, other);
    else if (!stream->head_size && *stream->damage.message)
        fail(error, "cannot read %s: %s", path, stream->damage.message);
    else
        return stream;
    stream_close(stream, &(struct error){0});
    return NULL;
}

bool stream_close(struct stream *stream, struct error *cause) {
    bool is_whole = true;
    for (struct stream *next; stream; stream = next) {
        if (*stream->damage.message)
            is_whole = fail(cause, "%s", stream->damage.message);
        next = stream->packed;
        if (next)
            unpacker_destroy(stream->unpacker);
        else
            close(stream->file);
        free(stream);
    }
    return is_whole;
}

bool stream_is_packed(const struct stream *stream) {
    return stream->packed;
}

const char *stream_head(const struct stream *stream, size_t *size) {
    *size = stream->head_size;
    return stream->head;
}

size_t stream_read(struct stream *stream, void *bytes, size_t size) {
    size_t kept = MIN(size, stream->head_size - stream->head_read);
    memcpy(bytes, stream->head + stream->head_read, kept);
    stream->head_read += kept;
    return kept + produce(stream, (char *)bytes + kept, size - kept);
}
