// The codec for a run of events: one delta-coded column per kind and field, in a checksummed zstd
// frame. A chunk decodes with no other chunk. docs/trace-format.md has the layout.
#pragma once

#include <stddef.h>

#include "schema/error.h"
#include "schema/event.h"

// The most that a chunk may unpack to. The encoder stays far below it.
#define CHUNK_MAX_BYTES (64U << 20)

// The columns that are not fields of `struct event`.
enum {
    COLUMN_ADDRESS_COUNT = 126,
    COLUMN_ADDRESSES = 127
};

_Static_assert((int)FIELD_LIMIT <= (int)COLUMN_ADDRESS_COUNT,
               "a field must not have those numbers");

struct chunk {
    const void *data;
    size_t size;
    uint64_t events;
    uint64_t first_ns;
    uint64_t last_ns;
};

struct chunk_encoder;

struct chunk_encoder *chunk_encoder_create(void);
void chunk_encoder_destroy(struct chunk_encoder *encoder);

void chunk_encoder_add(struct chunk_encoder *encoder, const struct event *event);
bool chunk_encoder_is_full(const struct chunk_encoder *encoder);
// For smaller chunks than usual: it is then full at this size, before compression.
void chunk_encoder_limit(struct chunk_encoder *encoder, size_t bytes);

// Hands over the events added so far, and starts afresh. `chunk->data` lasts until the next call.
bool chunk_encoder_finish(struct chunk_encoder *encoder, struct chunk *chunk, struct error *error);

// What a newer format put in the chunks read so far, and this version passed over.
struct chunk_skipped {
    uint64_t events;
    uint64_t columns;
};

struct chunk_decoder;

struct chunk_decoder *chunk_decoder_create(void);
void chunk_decoder_destroy(struct chunk_decoder *decoder);

// For a file that is so much too short: a chunk that has lost only its checksum is still read.
void chunk_decoder_note_missing_bytes(struct chunk_decoder *decoder, uint64_t bytes);

// Checks the whole chunk first, so that a damaged one yields no events at all.
bool chunk_decoder_open(struct chunk_decoder *decoder, const void *data, size_t size,
                        struct chunk_skipped *skipped, struct error *error);

// The most that each field should be, in chunks that are opened from now on. The array must last.
void chunk_decoder_set_limits(struct chunk_decoder *decoder, const uint64_t most[FIELD_LIMIT]);

// NULL after the last. An event lasts until the next call.
const struct event *chunk_decoder_next(struct chunk_decoder *decoder);
// The same, and says whether the event is past one of the limits.
const struct event *chunk_decoder_next_checked(struct chunk_decoder *decoder, bool *is_past_limit);

// Visits the events of one kind, ahead of their turn. They are not checked.
void chunk_decoder_preview(const struct chunk_decoder *decoder, enum event_kind kind,
                           event_visitor *visit, void *context);
