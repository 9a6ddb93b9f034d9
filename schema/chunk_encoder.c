#include <string.h>
#include <zstd.h>

#include "schema/basics.h"
#include "schema/chunk.h"

// A chunk pays for its first step in full, and zstd removes the repetition after that. So it is
// large enough for all that a busy job does between two commits.
#define TARGET_BYTES (4 * MIB)
#define COMPRESSION_LEVEL 5
#define MAX_VARINT_BYTES 10

struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
};

struct column {
    struct buffer buffer;
    uint64_t previous;
};

struct contents {
    struct column kinds;
    struct column fields[EVENT_KIND_LIMIT][FIELD_LIMIT];
    struct column address_counts;
    struct column addresses;
};

struct chunk_encoder {
    union {
        struct contents contents;
        struct column columns[sizeof(struct contents) / sizeof(struct column)];
    };
    struct buffer plain;
    struct buffer packed;
    ZSTD_CCtx *zstd;
    struct chunk chunk;
    size_t bytes;
    size_t full_bytes;
    bool out_of_memory;
};

struct chunk_encoder *chunk_encoder_create(void) {
    struct chunk_encoder *encoder = calloc(1, sizeof *encoder);
    if (!encoder || !(encoder->zstd = ZSTD_createCCtx())) {
        free(encoder);
        return NULL;
    }
    encoder->full_bytes = TARGET_BYTES;
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_checksumFlag, 1);
    return encoder;
}

void chunk_encoder_destroy(struct chunk_encoder *encoder) {
    if (!encoder)
        return;
    for (size_t i = 0; i < COUNT_OF(encoder->columns); i++)
        free(encoder->columns[i].buffer.bytes);
    free(encoder->plain.bytes);
    free(encoder->packed.bytes);
    ZSTD_freeCCtx(encoder->zstd);
    free(encoder);
}

static __attribute__((noinline)) bool enlarge(struct chunk_encoder *encoder, struct buffer *buffer,
                                              size_t more) {
    size_t capacity = MAX(2 * buffer->capacity, buffer->size + more);
    uint8_t *bytes = realloc(buffer->bytes, capacity);
    if (!bytes) {
        encoder->out_of_memory = true;
        return false;
    }
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return true;
}

static inline bool make_room(struct chunk_encoder *encoder, struct buffer *buffer, size_t more) {
    return buffer->capacity - buffer->size >= more || enlarge(encoder, buffer, more);
}

static inline uint8_t *write_varint(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline void keep_up_to(struct chunk_encoder *encoder, struct buffer *buffer,
                              const uint8_t *end) {
    size_t size = (size_t)(end - buffer->bytes);
    encoder->bytes += size - buffer->size;
    buffer->size = size;
}

static inline void put_varint(struct chunk_encoder *encoder, struct buffer *buffer,
                              uint64_t value) {
    if (make_room(encoder, buffer, MAX_VARINT_BYTES))
        keep_up_to(encoder, buffer, write_varint(buffer->bytes + buffer->size, value));
}

static inline void put_deltas(struct chunk_encoder *encoder, struct column *column,
                              const uint64_t *values, size_t count) {
    struct buffer *buffer = &column->buffer;
    if (!count || !make_room(encoder, buffer, count * MAX_VARINT_BYTES))
        return;
    uint8_t *out = buffer->bytes + buffer->size;
    uint64_t previous = column->previous;
    for (size_t i = 0; i < count; i++) {
        uint64_t delta = values[i] - previous;
        previous += delta;
        out = write_varint(out, (delta << 1) ^ -(delta >> 63));
    }
    column->previous = previous;
    keep_up_to(encoder, buffer, out);
}

void chunk_encoder_add(struct chunk_encoder *encoder, const struct event *event) {
    struct contents *contents = &encoder->contents;
    put_varint(encoder, &contents->kinds.buffer, event->kind);
    struct event_layout layout = event_layout(event->kind);
    for (unsigned i = 0; i < layout.count; i++) {
        unsigned field = layout.fields[i];
        put_deltas(encoder, &contents->fields[event->kind][field], &event->field[field], 1);
    }
    if (event->kind == EVENT_LAUNCH) {
        put_varint(encoder, &contents->address_counts.buffer, event->address_count);
        put_deltas(encoder, &contents->addresses, event->addresses, event->address_count);
    }
    struct chunk *chunk = &encoder->chunk;
    chunk->first_ns = chunk->events++ ? MIN(chunk->first_ns, event->time_ns) : event->time_ns;
    chunk->last_ns = MAX(chunk->last_ns, event->time_ns);
}

bool chunk_encoder_is_full(const struct chunk_encoder *encoder) {
    return encoder->bytes >= encoder->full_bytes;
}

void chunk_encoder_limit(struct chunk_encoder *encoder, size_t bytes) {
    encoder->full_bytes = MIN(bytes, TARGET_BYTES);
}

static void put_sized(struct chunk_encoder *encoder, const struct buffer *buffer) {
    struct buffer *plain = &encoder->plain;
    put_varint(encoder, plain, buffer->size);
    if (buffer->size && make_room(encoder, plain, buffer->size)) {
        memcpy(plain->bytes + plain->size, buffer->bytes, buffer->size);
        plain->size += buffer->size;
    }
}

static void put_column(struct chunk_encoder *encoder, unsigned kind, unsigned field,
                       const struct column *column) {
    if (!column->buffer.size)
        return;
    put_varint(encoder, &encoder->plain, kind);
    put_varint(encoder, &encoder->plain, field);
    put_sized(encoder, &column->buffer);
}

bool chunk_encoder_finish(struct chunk_encoder *encoder, struct chunk *chunk, struct error *error) {
    const struct contents *contents = &encoder->contents;
    encoder->plain.size = 0;
    put_sized(encoder, &contents->kinds.buffer);
    for (unsigned kind = 0; kind < EVENT_KIND_LIMIT; kind++)
        for (unsigned field = 0; field < FIELD_LIMIT; field++)
            put_column(encoder, kind, field, &contents->fields[kind][field]);
    put_column(encoder, EVENT_LAUNCH, COLUMN_ADDRESS_COUNT, &contents->address_counts);
    put_column(encoder, EVENT_LAUNCH, COLUMN_ADDRESSES, &contents->addresses);

    make_room(encoder, &encoder->packed, ZSTD_compressBound(encoder->plain.size));
    if (encoder->out_of_memory)
        return fail(error, "out of memory while encoding events");
    size_t size = ZSTD_compress2(encoder->zstd, encoder->packed.bytes, encoder->packed.capacity,
                                 encoder->plain.bytes, encoder->plain.size);
    if (ZSTD_isError(size))
        return fail(error, "cannot compress events: %s", ZSTD_getErrorName(size));

    *chunk = encoder->chunk;
    chunk->data = encoder->packed.bytes;
    chunk->size = size;
    for (size_t i = 0; i < COUNT_OF(encoder->columns); i++) {
        encoder->columns[i].buffer.size = 0;
        encoder->columns[i].previous = 0;
    }
    encoder->chunk = (struct chunk){0};
    encoder->bytes = 0;
    return true;
}
