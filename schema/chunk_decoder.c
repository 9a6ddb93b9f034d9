#include <zstd.h>

#include "schema/basics.h"
#include "schema/chunk.h"
#include "schema/cursor.h"

struct column {
    struct cursor cursor;
    uint64_t previous;
};

struct contents {
    struct cursor kinds;
    // The fields that this chunk has. One that an older writer did not know reads as 0.
    uint32_t present[EVENT_KIND_LIMIT];
    struct column fields[EVENT_KIND_LIMIT][FIELD_LIMIT];
    struct cursor address_counts;
    struct column addresses;
};

struct chunk_decoder {
    ZSTD_DCtx *zstd;
    uint8_t *plain;
    struct contents contents;
    uint64_t addresses[EVENT_MAX_ADDRESSES];
};

struct chunk_decoder *chunk_decoder_create(void) {
    struct chunk_decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder || !(decoder->zstd = ZSTD_createDCtx())) {
        free(decoder);
        return NULL;
    }
    return decoder;
}

void chunk_decoder_destroy(struct chunk_decoder *decoder) {
    if (!decoder)
        return;
    ZSTD_freeDCtx(decoder->zstd);
    free(decoder->plain);
    free(decoder);
}

static bool unpack(struct chunk_decoder *decoder, const void *data, size_t size,
                   struct cursor *plain, struct error *error) {
    unsigned long long plain_size = ZSTD_getFrameContentSize(data, size);
    if (plain_size == ZSTD_CONTENTSIZE_ERROR || plain_size == ZSTD_CONTENTSIZE_UNKNOWN)
        return fail(error, "it is not a zstd frame");
    if (plain_size > CHUNK_MAX_BYTES)
        return fail(error, "it unpacks to more than the limit of %u MiB", CHUNK_MAX_BYTES >> 20);
    uint8_t *bytes = realloc(decoder->plain, plain_size + 1);
    if (!bytes)
        return fail(error, "out of memory");
    decoder->plain = bytes;
    size_t unpacked = ZSTD_decompressDCtx(decoder->zstd, bytes, plain_size, data, size);
    if (ZSTD_isError(unpacked))
        return fail(error, "%s", ZSTD_getErrorName(unpacked));
    *plain = (struct cursor){.at = bytes, .left = unpacked};
    return true;
}

static bool find_columns(struct cursor plain, struct contents *contents, uint64_t *unknown) {
    contents->kinds = cursor_take(&plain, cursor_varint(&plain));
    while (plain.left) {
        uint64_t kind = cursor_varint(&plain);
        uint64_t field = cursor_varint(&plain);
        struct cursor column = cursor_take(&plain, cursor_varint(&plain));
        if (kind >= EVENT_KIND_LIMIT)
            continue;
        if (kind == EVENT_LAUNCH && field == COLUMN_ADDRESS_COUNT) {
            contents->address_counts = column;
        } else if (kind == EVENT_LAUNCH && field == COLUMN_ADDRESSES) {
            contents->addresses.cursor = column;
        } else if (field < FIELD_LIMIT && event_fields(kind) & 1U << field) {
            contents->fields[kind][field].cursor = column;
            contents->present[kind] |= 1U << field;
        } else {
            ++*unknown;
        }
    }
    return !plain.failed;
}

static uint64_t count_varints(struct cursor cursor) {
    uint64_t count = 0;
    for (size_t i = 0; i < cursor.left; i++)
        count += cursor.at[i] < 0x80;
    return count;
}

// Whether each column has one value for each event of its kind.
static bool columns_agree(const struct contents *contents, uint64_t *unknown_events) {
    uint64_t events[EVENT_KIND_LIMIT] = {0};
    for (struct cursor kinds = contents->kinds; kinds.left;) {
        uint64_t kind = cursor_varint(&kinds);
        if (kinds.failed)
            return false;
        ++*(kind < EVENT_KIND_LIMIT ? &events[kind] : unknown_events);
    }
    for (unsigned kind = 0; kind < EVENT_KIND_LIMIT; kind++)
        for (uint32_t fields = contents->present[kind]; fields;)
            if (count_varints(contents->fields[kind][take_field(&fields)].cursor) != events[kind])
                return false;

    uint64_t addresses = 0;
    struct cursor counts = contents->address_counts;
    for (uint64_t i = 0; i < events[EVENT_LAUNCH]; i++) {
        uint64_t count = cursor_varint(&counts);
        if (counts.failed || count > EVENT_MAX_ADDRESSES)
            return false;
        addresses += count;
    }
    return count_varints(contents->addresses.cursor) == addresses;
}

bool chunk_decoder_open(struct chunk_decoder *decoder, const void *data, size_t size,
                        struct chunk_skipped *skipped, struct error *error) {
    struct contents *contents = &decoder->contents;
    *contents = (struct contents){0};
    struct cursor plain = {0};
    if (!unpack(decoder, data, size, &plain, error))
        return false;
    struct chunk_skipped total = *skipped;
    if (!find_columns(plain, contents, &total.columns) || !columns_agree(contents, &total.events)) {
        *contents = (struct contents){0};
        return fail(error, "its columns do not match its events");
    }
    *skipped = total;
    return true;
}

static uint64_t next_value(struct column *column) {
    uint64_t zigzag = cursor_varint(&column->cursor);
    return column->previous += (zigzag >> 1) ^ -(zigzag & 1);
}

bool chunk_decoder_next(struct chunk_decoder *decoder, struct event *event) {
    struct contents *contents = &decoder->contents;
    uint64_t kind;
    do {
        if (!contents->kinds.left)
            return false;
        kind = cursor_varint(&contents->kinds);
    } while (kind >= EVENT_KIND_LIMIT);

    *event = (struct event){.kind = (enum event_kind)kind, .addresses = decoder->addresses};
    for (uint32_t fields = contents->present[kind]; fields;) {
        unsigned field = take_field(&fields);
        event->field[field] = next_value(&contents->fields[kind][field]);
    }
    if (kind == EVENT_LAUNCH) {
        event->address_count = (uint32_t)cursor_varint(&contents->address_counts);
        for (uint32_t i = 0; i < event->address_count; i++)
            decoder->addresses[i] = next_value(&contents->addresses);
    }
    return true;
}
