#include <endian.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "schema/basics.h"
#include "schema/chunk.h"
#include "schema/cursor.h"

#define HIGH_BIT_OF_EACH_BYTE 0x8080808080808080ULL
#define RUN_BYTES 128

struct contents {
    struct cursor kinds;
    uint64_t events[EVENT_KIND_LIMIT];
    // A field that an older writer did not know has no column, and reads as 0.
    struct cursor fields[EVENT_KIND_LIMIT][FIELD_LIMIT];
    struct cursor address_counts;
    struct cursor addresses;
};

// Events of one kind are decoded in place, each from the one before. Most columns never change
// within a chunk, and those are read once.
struct kind_reader {
    struct event event;
    bool is_past_limit; // by one of those
    size_t column_count;
    struct column_reader {
        const uint8_t *at;
        uint64_t *value;
        uint64_t most;
    } columns[FIELD_LIMIT];
};

#define LEAST_TABLE_ADDRESSES 16
#define TABLE_BITS 7

// A launch's addresses, with the bytes that they came from.
struct known_table {
    uint64_t chunk;
    uint32_t count;
    uint64_t before;
    const uint8_t *bytes;
    size_t size;
    uint64_t addresses[EVENT_MAX_ADDRESSES];
};

struct chunk_decoder {
    bool may_lack_checksum;
    const uint64_t *most;
    ZSTD_DCtx *zstd;
    uint8_t *plain; // with a word to spare, so that a value can be read a word at a time
    struct contents contents;
    struct kind_reader readers[EVENT_KIND_LIMIT];
    uint64_t last_address;
    uint64_t addresses[EVENT_MAX_ADDRESSES];
    const uint8_t *addresses_end;
    uint64_t chunks; // opened so far
    struct known_table tables[1 << TABLE_BITS];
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
    uint8_t *bytes = realloc(decoder->plain, plain_size + sizeof(uint64_t));
    if (!bytes)
        return fail(error, "out of memory");
    decoder->plain = bytes;
    memset(bytes + plain_size, 0, sizeof(uint64_t));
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
        } else if (event_has_field(kind, field)) {
            contents->fields[kind][field] = column;
        } else {
            ++*unknown;
        }
    }
    return !plain.failed;
}

static uint64_t count_varints(struct cursor cursor) {
    uint64_t count = 0;
    size_t i = 0;
    // In runs of a fixed length, which the compiler does with vector instructions.
    for (; i + RUN_BYTES <= cursor.left; i += RUN_BYTES) {
        uint8_t in_run = 0;
        for (size_t j = 0; j < RUN_BYTES; j++)
            in_run += cursor.at[i + j] < 0x80;
        count += in_run;
    }
    for (; i < cursor.left; i++)
        count += cursor.at[i] < 0x80;
    return count;
}

// Whether each column has one value for each event of its kind.
static bool columns_agree(struct contents *contents, uint64_t *unknown_events) {
    uint64_t *events = contents->events;
    const uint8_t *end = contents->kinds.at + contents->kinds.left;
    for (const uint8_t *at = contents->kinds.at; at < end;) {
        if (*at < EVENT_KIND_LIMIT) {
            events[*at++]++;
            continue;
        }
        struct cursor rest = {.at = at, .left = (size_t)(end - at)};
        if (cursor_varint(&rest) < EVENT_KIND_LIMIT)
            return false;
        ++*unknown_events;
        at = rest.at;
    }
    for (unsigned kind = 0; kind < EVENT_KIND_LIMIT; kind++)
        for (unsigned field = 0; field < FIELD_LIMIT; field++)
            if (contents->fields[kind][field].at &&
                count_varints(contents->fields[kind][field]) != events[kind])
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

_Static_assert(EVENT_KIND_LIMIT < 0x80, "a kind that we know is one byte");

// A column has been counted by now, so the value's last byte is there to stop at.
COLD static uint64_t take_long_varint(const uint8_t **at) {
    const uint8_t *byte = *at;
    uint64_t value = *byte & 0x7f;
    for (unsigned shift = 7; *byte++ >= 0x80; shift += 7)
        value |= (uint64_t)(*byte & 0x7f) << (shift & 63);
    *at = byte;
    return value;
}

// With no branch on its length, which a processor cannot foresee.
HOT uint64_t take_varint(const uint8_t **at) {
    uint64_t word;
    memcpy(&word, *at, sizeof word);
    word = le64toh(word);
    uint64_t ends = ~word & HIGH_BIT_OF_EACH_BYTE;
    if (UNLIKELY(!ends)) {
        const uint8_t *rest = *at;
        uint64_t value = take_long_varint(&rest);
        *at = rest;
        return value;
    }
    *at += ((unsigned)__builtin_ctzll(ends) >> 3) + 1;
    word &= ends ^ (ends - 1);
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    return (word & 0x000000000fffffff) | (word >> 32) << 28;
}

HOT uint64_t from_zigzag(uint64_t zigzag) {
    return (zigzag >> 1) ^ -(zigzag & 1);
}

// For a field, whose differences are mostly small.
HOT uint64_t take_delta(const uint8_t **at) {
    uint64_t zigzag = **at;
    if (zigzag < 0x80) {
        *at += 1;
    } else if ((*at)[1] < 0x80) {
        zigzag += ((uint64_t)(*at)[1] - 1) << 7;
        *at += 2;
    } else {
        zigzag = take_varint(at);
    }
    return from_zigzag(zigzag);
}

static void prepare_reader(const struct chunk_decoder *decoder, enum event_kind kind,
                           struct kind_reader *reader) {
    reader->event = (struct event){.kind = kind, .addresses = decoder->addresses};
    reader->column_count = 0;
    reader->is_past_limit = false;
    for (unsigned field = 0; field < FIELD_LIMIT; field++) {
        struct cursor column = decoder->contents.fields[kind][field];
        uint64_t *value = &reader->event.field[field];
        uint64_t most = decoder->most ? decoder->most[field] : UINT64_MAX;
        if (!column.at)
            continue;
        struct cursor rest = column;
        cursor_varint(&rest);
        if (!rest.failed &&
            (!rest.left || (!*rest.at && memcmp(rest.at, rest.at + 1, rest.left - 1) == 0)))
            reader->is_past_limit |= (*value = take_delta(&column.at)) > most;
        else
            reader->columns[reader->column_count++] =
                (struct column_reader){column.at, value, most};
    }
}

void chunk_decoder_set_limits(struct chunk_decoder *decoder, const uint64_t most[FIELD_LIMIT]) {
    decoder->most = most;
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
    decoder->addresses_end =
        contents->addresses.left ? contents->addresses.at + contents->addresses.left : NULL;
    decoder->chunks++;
    for (enum event_kind kind = 0; kind < EVENT_KIND_LIMIT; kind++)
        if (contents->events[kind])
            prepare_reader(decoder, kind, &decoder->readers[kind]);
    return true;
}

HOT const uint8_t *decode_addresses(const uint8_t *at, uint64_t address, uint64_t *out,
                                    uint32_t count) {
    for (uint64_t *end = out + count; out < end; out++)
        *out = address += from_zigzag(take_varint(&at));
    return at;
}

// Most of a real trace is the long tables of fused optimizers, which are alike in every step.
static void take_table(struct chunk_decoder *decoder, struct event *event) {
    struct cursor *column = &decoder->contents.addresses;
    uint64_t start;
    memcpy(&start, column->at, sizeof start);
    uint64_t key = start ^ event->name << 40 ^ event->address_count;
    struct known_table *known = &decoder->tables[hash_bits(key, TABLE_BITS)];
    if (known->chunk != decoder->chunks || known->count != event->address_count ||
        known->before != decoder->last_address ||
        known->size > (size_t)(decoder->addresses_end - column->at) ||
        memcmp(known->bytes, column->at, known->size) != 0) {
        known->chunk = decoder->chunks;
        known->count = event->address_count;
        known->before = decoder->last_address;
        known->bytes = column->at;
        known->size =
            (size_t)(decode_addresses(column->at, known->before, known->addresses, known->count) -
                     column->at);
    }
    column->at += known->size;
    event->addresses = known->addresses;
}

static void take_addresses(struct chunk_decoder *decoder, struct event *event) {
    struct cursor *column = &decoder->contents.addresses;
    event->address_count = (uint32_t)take_varint(&decoder->contents.address_counts.at);
    event->addresses = decoder->addresses;
    if (event->address_count >= LEAST_TABLE_ADDRESSES)
        take_table(decoder, event);
    else
        column->at = decode_addresses(column->at, decoder->last_address, decoder->addresses,
                                      event->address_count);
    if (event->address_count)
        decoder->last_address = event->addresses[event->address_count - 1];
}

// Says whether the event is past a limit.
HOT bool advance(struct kind_reader *reader) {
    bool is_past_limit = reader->is_past_limit;
    struct column_reader *end = reader->columns + reader->column_count;
    for (struct column_reader *column = reader->columns; column < end; column++) {
        const uint8_t *at = column->at;
        uint64_t value = *column->value += take_delta(&at);
        column->at = at;
        if (UNLIKELY(value > column->most))
            is_past_limit = true;
    }
    return is_past_limit;
}

const struct event *chunk_decoder_next_checked(struct chunk_decoder *decoder, bool *is_past_limit) {
    struct contents *contents = &decoder->contents;
    while (UNLIKELY(contents->kinds.left && *contents->kinds.at >= EVENT_KIND_LIMIT))
        cursor_varint(&contents->kinds);
    if (!contents->kinds.left)
        return NULL;
    contents->kinds.left--;
    uint8_t kind = *contents->kinds.at++;

    struct kind_reader *reader = &decoder->readers[kind];
    *is_past_limit = advance(reader);
    if (kind == EVENT_LAUNCH)
        take_addresses(decoder, &reader->event);
    return &reader->event;
}

const struct event *chunk_decoder_next(struct chunk_decoder *decoder) {
    return chunk_decoder_next_checked(decoder, &(bool){false});
}

void chunk_decoder_preview(const struct chunk_decoder *decoder, enum event_kind kind,
                           event_visitor *visit, void *context) {
    struct kind_reader reader;
    prepare_reader(decoder, kind, &reader);
    for (uint64_t i = 0; i < decoder->contents.events[kind]; i++) {
        advance(&reader);
        visit(context, &reader.event);
    }
}
