#include <zstd.h>
#include <zstd_errors.h>

#include "schema/basics.h"
#include "schema/chunk.h"
#include "schema/cursor.h"

#define LOW_BIT_OF_EACH_BYTE 0x0101010101010101ULL

struct contents {
    struct cursor kinds;
    // The fields that this chunk has. One that an older writer did not know reads as 0.
    uint32_t present[EVENT_KIND_LIMIT];
    struct cursor fields[EVENT_KIND_LIMIT][FIELD_LIMIT];
    struct cursor address_counts;
    struct cursor addresses;
};

// Events of one kind are decoded in place, each from the one before. Most columns never change
// within a chunk, and those are read once.
struct kind_reader {
    struct event event;
    size_t column_count;
    struct {
        const uint8_t *at;
        uint64_t *value;
    } columns[FIELD_LIMIT];
};

struct chunk_decoder {
    bool may_lack_checksum;
    ZSTD_DCtx *zstd;
    uint8_t *plain;
    struct contents contents;
    struct kind_reader readers[EVENT_KIND_LIMIT];
    uint64_t last_address;
    uint64_t addresses[EVENT_MAX_ADDRESSES];
    bool skips_addresses;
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

void chunk_decoder_note_missing_bytes(struct chunk_decoder *decoder, uint64_t bytes) {
    decoder->may_lack_checksum = bytes && bytes <= sizeof(uint32_t);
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
    // The frame ends with its checksum, and SQLite reads what is missing as zeros.
    if (ZSTD_getErrorCode(unpacked) == ZSTD_error_checksum_wrong && decoder->may_lack_checksum &&
        !((const uint8_t *)data)[size - 1])
        unpacked = plain_size;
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
            contents->addresses = column;
        } else if (field < FIELD_LIMIT && event_fields(kind) & 1U << field) {
            contents->fields[kind][field] = column;
            contents->present[kind] |= 1U << field;
        } else {
            ++*unknown;
        }
    }
    return !plain.failed;
}

static uint64_t count_varints(struct cursor cursor) {
    uint64_t count = 0;
    size_t i = 0;
    for (uint64_t word; i + sizeof word <= cursor.left; i += sizeof word) {
        memcpy(&word, cursor.at + i, sizeof word);
        count += (~word >> 7 & LOW_BIT_OF_EACH_BYTE) * LOW_BIT_OF_EACH_BYTE >> 56;
    }
    for (; i < cursor.left; i++)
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
            if (count_varints(contents->fields[kind][take_field(&fields)]) != events[kind])
                return false;

    uint64_t addresses = 0;
    struct cursor counts = contents->address_counts;
    for (uint64_t i = 0; i < events[EVENT_LAUNCH]; i++) {
        uint64_t count = cursor_varint(&counts);
        if (counts.failed || count > EVENT_MAX_ADDRESSES)
            return false;
        addresses += count;
    }
    return count_varints(contents->addresses) == addresses;
}

// A column has been counted by now, so the value's last byte is there to stop at.
static inline uint64_t take_varint(const uint8_t **at) {
    const uint8_t *byte = *at;
    uint64_t value = *byte & 0x7f;
    for (unsigned shift = 7; *byte++ >= 0x80; shift += 7)
        value |= (uint64_t)(*byte & 0x7f) << (shift & 63);
    *at = byte;
    return value;
}

static inline uint64_t take_delta(const uint8_t **at) {
    uint64_t zigzag = take_varint(at);
    return (zigzag >> 1) ^ -(zigzag & 1);
}

static void prepare_reader(struct chunk_decoder *decoder, enum event_kind kind) {
    struct kind_reader *reader = &decoder->readers[kind];
    reader->event = (struct event){.kind = kind, .addresses = decoder->addresses};
    reader->column_count = 0;
    for (uint32_t fields = decoder->contents.present[kind]; fields;) {
        unsigned field = take_field(&fields);
        struct cursor column = decoder->contents.fields[kind][field];
        struct cursor rest = column;
        cursor_varint(&rest);
        if (!rest.failed &&
            (!rest.left || (!*rest.at && memcmp(rest.at, rest.at + 1, rest.left - 1) == 0))) {
            reader->event.field[field] = take_delta(&column.at);
        } else {
            reader->columns[reader->column_count].at = column.at;
            reader->columns[reader->column_count++].value = &reader->event.field[field];
        }
    }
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
    decoder->last_address = 0;
    for (enum event_kind kind = 0; kind < EVENT_KIND_LIMIT; kind++)
        prepare_reader(decoder, kind);
    return true;
}

void chunk_decoder_skip_addresses(struct chunk_decoder *decoder) {
    decoder->skips_addresses = true;
}

static void take_addresses(struct chunk_decoder *decoder, struct event *event) {
    const uint8_t *at = decoder->contents.addresses.at;
    uint64_t address = decoder->last_address;
    uint32_t count = (uint32_t)cursor_varint(&decoder->contents.address_counts);
    for (uint32_t i = 0; i < count; i++)
        decoder->addresses[i] = address += take_delta(&at);
    decoder->contents.addresses.at = at;
    decoder->last_address = address;
    event->address_count = count;
}

const struct event *chunk_decoder_next(struct chunk_decoder *decoder) {
    struct contents *contents = &decoder->contents;
    uint64_t kind;
    do {
        if (!contents->kinds.left)
            return NULL;
        kind = cursor_varint(&contents->kinds);
    } while (kind >= EVENT_KIND_LIMIT);

    struct kind_reader *reader = &decoder->readers[kind];
    for (size_t i = 0, count = reader->column_count; i < count; i++)
        *reader->columns[i].value += take_delta(&reader->columns[i].at);
    if (kind == EVENT_LAUNCH && !decoder->skips_addresses)
        take_addresses(decoder, &reader->event);
    return &reader->event;
}
