#include <zstd.h>

#include "schema/chunk.h"
#include "tests/support/checks.h"

#define MAX_EVENTS 300

static uint64_t random_value(uint64_t *seed) {
    static const uint64_t EDGES[] = {0, 1, 127, 128, INT64_MAX, 1ULL << 63, UINT64_MAX};
    uint64_t bits = next_random(seed);
    return bits % 4 ? next_random(seed) >> bits % 64 : EDGES[bits / 4 % COUNT_OF(EDGES)];
}

static struct event random_event(uint64_t *seed, uint64_t addresses[EVENT_MAX_ADDRESSES]) {
    struct event event = {.kind = next_random(seed) % EVENT_KIND_LIMIT, .addresses = addresses};
    for (unsigned i = 0; i < event_layout(event.kind).count; i++)
        event.field[event_layout(event.kind).fields[i]] = random_value(seed);
    if (event.kind == EVENT_LAUNCH)
        event.address_count = random_value(seed) % (EVENT_MAX_ADDRESSES + 1);
    for (uint32_t i = 0; i < event.address_count; i++)
        addresses[i] = random_value(seed);
    return event;
}

static struct chunk encode(struct chunk_encoder *encoder, uint64_t seed, uint64_t count) {
    uint64_t addresses[EVENT_MAX_ADDRESSES];
    for (uint64_t i = 0; i < count; i++) {
        struct event event = random_event(&seed, addresses);
        chunk_encoder_add(encoder, &event);
    }
    struct chunk chunk;
    cr_assert(chunk_encoder_finish(encoder, &chunk, &(struct error){""}));
    return chunk;
}

Test(chunk, gives_back_any_events_exactly) {
    struct chunk_encoder *encoder = chunk_encoder_create();
    struct chunk_decoder *decoder = chunk_decoder_create();
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t count = round * 7 % MAX_EVENTS;
        struct chunk chunk = encode(encoder, round, count);
        assert_equal(chunk.events, count);
        struct error error;
        cr_assert(chunk_decoder_open(decoder, chunk.data, chunk.size, &(struct chunk_skipped){0},
                                     &error));
        uint64_t seed = round;
        uint64_t matches = 0;
        uint64_t addresses[EVENT_MAX_ADDRESSES];
        for (const struct event *next; (next = chunk_decoder_next(decoder));) {
            struct event read = *next;
            struct event written = random_event(&seed, addresses);
            matches += read.kind == written.kind && read.address_count == written.address_count &&
                       memcmp(read.field, written.field, sizeof read.field) == 0 &&
                       memcmp(read.addresses, addresses, read.address_count * 8ULL) == 0 &&
                       read.time_ns >= chunk.first_ns && read.time_ns <= chunk.last_ns;
        }
        assert_equal(matches, count);
    }
    chunk_encoder_destroy(encoder);
    chunk_decoder_destroy(decoder);
}

struct decoded {
    bool is_open;
    struct chunk_skipped skipped;
    struct error error;
    size_t count;
    struct event last;
};

static struct decoded decode(const void *data, size_t size) {
    struct decoded out = {0};
    struct chunk_decoder *decoder = chunk_decoder_create();
    out.is_open = chunk_decoder_open(decoder, data, size, &out.skipped, &out.error);
    for (const struct event *event; (event = chunk_decoder_next(decoder)); out.count++)
        out.last = *event;
    chunk_decoder_destroy(decoder);
    return out;
}

static struct decoded decode_plain(const void *plain, size_t size) {
    AUTO_FREE char *packed = malloc(ZSTD_compressBound(size));
    return decode(packed, ZSTD_compress(packed, ZSTD_compressBound(size), plain, size, 1));
}

Test(chunk, notices_a_flipped_byte_and_then_yields_nothing) {
    struct chunk_encoder *encoder = chunk_encoder_create();
    struct chunk chunk = encode(encoder, 1, 40);
    AUTO_FREE uint8_t *copy = malloc(chunk.size);
    for (size_t at = 0; at < chunk.size; at += 7) {
        memcpy(copy, chunk.data, chunk.size);
        copy[at] ^= 0xff;
        struct decoded damaged = decode(copy, chunk.size);
        cr_assert(!damaged.is_open && !damaged.count, "byte %zu", at);
    }
    chunk_encoder_destroy(encoder);
}

Test(chunk, skips_kinds_and_fields_from_the_future) {
    const uint8_t plain[] = {
        2,           99,          EVENT_UNMAP,        // the kinds
        99,          FIELD_BYTES, 1,           2,     // the unknown kind's column
        EVENT_UNMAP, 90,          1,           4,     // an unknown field
        EVENT_UNMAP, FIELD_BYTES, 1,           5 * 2, // zigzag
    };
    struct decoded out = decode_plain(plain, sizeof plain);
    assert_equal(out.count, 1);
    assert_equal(out.last.bytes, 5);
    assert_equal(out.skipped.events, 1);
    assert_equal(out.skipped.columns, 1);
}

Test(chunk, yields_all_or_nothing_from_bytes_with_a_good_checksum) {
    struct chunk_encoder *encoder = chunk_encoder_create();
    struct chunk chunk = encode(encoder, 2, 20);
    uint8_t plain[16384];
    size_t refused = 0;
    for (uint64_t seed = 0, round = 0; round < 2000; round++) {
        size_t size = ZSTD_decompress(plain, sizeof plain, chunk.data, chunk.size);
        cr_assert(!ZSTD_isError(size));
        size_t at = next_random(&seed) % size;
        plain[at] = (uint8_t)next_random(&seed);
        struct decoded out = decode_plain(plain, size);
        cr_assert(out.is_open || !out.count);
        refused += !out.is_open;
    }
    cr_assert_gt(refused, 100);
    chunk_encoder_destroy(encoder);
}

Test(chunk, refuses_to_unpack_past_the_limit) {
    AUTO_FREE void *zeros = calloc(1, CHUNK_MAX_BYTES + 1);
    struct decoded out = decode_plain(zeros, CHUNK_MAX_BYTES + 1);
    assert_contains(out.error.message, "limit of 64 MiB");
}
