#include "schema/trace_cursor.h"

#include <pthread.h>

#include "schema/basics.h"
#include "schema/trace_file.h"

// More than one page of the file can index.
#define MOST_CHUNKS_LOST_IN_A_ROW 4096
// One is being read, one is being unpacked, and those between are previewed.
#define SLOTS 4
// A smaller chunk is unpacked in less time than a thread takes to start.
#define LEAST_EVENTS_FOR_A_THREAD 4096

struct slot {
    struct chunk_decoder *decoder;
    void *data;
    size_t size;
    uint64_t events;
    pthread_t thread;
    bool has_thread;
    bool is_open;
    struct chunk_skipped skipped;
    struct error damage;
};

struct trace_cursor {
    struct event_batch batch;
    uint64_t most[FIELD_LIMIT];
    sqlite3_stmt *rows;
    int result; // of the last step through the chunks
    int64_t chunk;
    int64_t chunk_events; // of that one; 0 if it was not read
    bool is_overtaken;
    struct slot slots[SLOTS];
    uint64_t fetched; // each counts chunks, and none is ahead of the one before it
    uint64_t previewed;
    uint64_t given;
    struct pool_size *pool_sizes;
    size_t pool_size_room;
};

static const struct {
    enum event_field field;
    uint64_t limit;
} ENUMS[] = {{FIELD_ORIGIN, ORIGIN_LIMIT},       {FIELD_OBJECT, OBJECT_LIMIT},
             {FIELD_ENGINE, ENGINE_LIMIT},       {FIELD_OUTCOME, COMPILE_OUTCOME_LIMIT},
             {FIELD_CHARGE, CHARGE_LIMIT},       {FIELD_ROLE, ROLE_LIMIT},
             {FIELD_POOL_KIND, POOL_KIND_LIMIT}, {FIELD_LOCATION, LOCATION_LIMIT}};

static void find_limits(const struct trace *trace, uint64_t most[FIELD_LIMIT]) {
    memset(most, 0xff, FIELD_LIMIT * sizeof *most);
    for (size_t i = 0; i < COUNT_OF(ENUMS); i++)
        most[ENUMS[i].field] = ENUMS[i].limit - 1;
    for (size_t i = 0; i < COUNT_OF(STRING_FIELDS); i++)
        most[STRING_FIELDS[i]] = trace->string_count - 1;
    most[FIELD_STACK] = trace->stack_count - 1;
    most[FIELD_DEVICE] = TRACE_MAX_DEVICES - 1;
    most[FIELD_POOL] = TRACE_MAX_POOLS;
    most[FIELD_TIME_NS] = most[FIELD_DURATION_NS] = TRACE_MAX_NS;
    most[FIELD_BYTES] = most[FIELD_RESERVED_BYTES] = most[FIELD_FREE_BYTES] = TRACE_MAX_BYTES;
    most[FIELD_COUNT] = most[FIELD_HOST_BYTES] = most[FIELD_OWN_BYTES] = TRACE_MAX_BYTES;
}

static bool is_sound(const struct trace *trace, const struct event *event) {
    uint64_t most[FIELD_LIMIT];
    find_limits(trace, most);
    // A request can be absurd, and that is why it failed.
    if (event->kind == EVENT_FAILURE || event->kind == EVENT_PROCESS_SAMPLE)
        most[FIELD_BYTES] = UINT64_MAX;
    if (event->own_bytes == BYTES_UNKNOWN)
        most[FIELD_OWN_BYTES] = BYTES_UNKNOWN;
    most[FIELD_SPARE_BYTES] = event->bytes;
    for (unsigned field = 0; field < FIELD_LIMIT; field++)
        if (event->field[field] > most[field])
            return false;
    return true;
}

COLD bool event_batch_admits(const struct event_batch *batch, const struct event *event) {
    for (size_t i = 0; i < COUNT_OF(ENUMS); i++) {
        if (event->field[ENUMS[i].field] >= ENUMS[i].limit) {
            batch->losses->skipped.events++;
            return false;
        }
    }
    bool is_admitted = is_sound(batch->trace, event);
    batch->losses->damaged_events += !is_admitted;
    return is_admitted;
}

struct trace_cursor *trace_cursor_create(const struct trace *trace, struct trace_losses *losses,
                                         struct error *error) {
    static const char CHUNKS[] =
        "SELECT id, events, data FROM chunks WHERE id >= ? AND id <= ? ORDER BY id LIMIT 2";
    const struct trace_file *file = trace->file;
    struct trace_cursor *cursor = calloc(1, sizeof *cursor);
    if (!cursor) {
        fail(error, "out of memory");
        return NULL;
    }
    cursor->batch = (struct event_batch){.trace = trace, .losses = losses};
    *losses = (struct trace_losses){.missing_bytes = file->missing_bytes,
                                    .damaged_chunks = file->has_lost_chunks};
    cursor->result = sqlite3_prepare_v2(file->database, CHUNKS, -1, &cursor->rows, NULL);
    if (cursor->result == SQLITE_OK)
        return cursor;
    trace_cursor_destroy(cursor, error);
    return NULL;
}

static void wait_for(struct slot *slot) {
    if (slot->has_thread)
        pthread_join(slot->thread, NULL);
    slot->has_thread = false;
}

bool trace_cursor_destroy(struct trace_cursor *cursor, struct error *error) {
    const struct trace_file *file = cursor->batch.trace->file;
    bool is_read = trace_cursor_can_go_on(cursor);
    if (cursor->is_overtaken)
        fail(error, "%s was folded while it was read. Try again", file->path);
    else if (cursor->result == SQLITE_ROW)
        fail(error, "%s is damaged: its chunks are out of order", file->path);
    else if (cursor->result == SQLITE_NOMEM)
        fail(error, "out of memory");
    else if (!is_read)
        trace_file_fail(file, error);
    sqlite3_finalize(cursor->rows);
    for (struct slot *slot = cursor->slots; slot < cursor->slots + SLOTS; slot++) {
        wait_for(slot);
        chunk_decoder_destroy(slot->decoder);
        free(slot->data);
    }
    free(cursor->pool_sizes);
    free(cursor);
    return is_read;
}

bool trace_cursor_can_go_on(const struct trace_cursor *cursor) {
    return cursor->result == SQLITE_OK && !cursor->is_overtaken;
}

bool trace_cursor_was_overtaken(const struct trace_cursor *cursor) {
    return cursor->is_overtaken;
}

// To the chunk after the last one read, which must still be as it was.
static int step(struct trace_cursor *cursor) {
    sqlite3_stmt *rows = cursor->rows;
    sqlite3_reset(rows);
    sqlite3_bind_int64(rows, 1, cursor->chunk + !cursor->chunk_events);
    sqlite3_bind_int64(rows, 2, cursor->batch.trace->file->last_chunk);
    int result = sqlite3_step(rows);
    if (!cursor->chunk_events || (result != SQLITE_ROW && result != SQLITE_DONE))
        return result;
    cursor->is_overtaken = result == SQLITE_DONE ||
                           sqlite3_column_int64(rows, 0) != cursor->chunk ||
                           sqlite3_column_int64(rows, 1) != cursor->chunk_events;
    return cursor->is_overtaken ? SQLITE_DONE : sqlite3_step(rows);
}

// Steps over damaged pages of the file, as against damaged bytes in a chunk.
static bool find_chunk(struct trace_cursor *cursor) {
    struct trace_losses *losses = cursor->batch.losses;
    int64_t last = cursor->batch.trace->file->last_chunk;
    int result = SQLITE_DONE;
    for (unsigned lost = 0; cursor->chunk < last && (result = step(cursor)) == SQLITE_CORRUPT &&
                            lost < MOST_CHUNKS_LOST_IN_A_ROW;
         lost++, result = SQLITE_DONE) {
        if (!losses->damaged_chunks++)
            fail(&losses->first_damage, "a page of the file is unreadable");
        cursor->chunk++;
        cursor->chunk_events = 0;
    }
    // Only a damaged table can step backwards, and following it would never end.
    bool is_found = result == SQLITE_ROW && sqlite3_column_int64(cursor->rows, 0) > cursor->chunk;
    cursor->result = is_found || result == SQLITE_DONE ? SQLITE_OK : result;
    return is_found;
}

static void *unpack(void *argument) {
    struct slot *slot = argument;
    slot->skipped = (struct chunk_skipped){0};
    slot->is_open =
        chunk_decoder_open(slot->decoder, slot->data, slot->size, &slot->skipped, &slot->damage);
    return NULL;
}

static bool take_chunk(struct trace_cursor *cursor, struct slot *slot) {
    cursor->chunk = sqlite3_column_int64(cursor->rows, 0);
    cursor->chunk_events = sqlite3_column_int64(cursor->rows, 1);
    const void *data = sqlite3_column_blob(cursor->rows, 2);
    slot->size = (size_t)sqlite3_column_bytes(cursor->rows, 2);
    slot->events = MIN((uint64_t)cursor->chunk_events, CHUNK_MAX_BYTES);
    slot->decoder = slot->decoder ?: chunk_decoder_create();
    free(slot->data);
    if (!(slot->data = malloc(slot->size + 1)) || !slot->decoder) {
        cursor->result = SQLITE_NOMEM;
        return false;
    }
    memcpy(slot->data, data ?: "", slot->size);
    chunk_decoder_note_missing_bytes(slot->decoder, cursor->batch.losses->missing_bytes);
    chunk_decoder_set_limits(slot->decoder, cursor->most);
    return true;
}

static bool fetch(struct trace_cursor *cursor) {
    struct slot *slot = &cursor->slots[cursor->fetched % SLOTS];
    bool is_taken =
        trace_cursor_can_go_on(cursor) && find_chunk(cursor) && take_chunk(cursor, slot);
    // Gives up the file's lock before the slow part, or a running job could not commit.
    if (cursor->result == SQLITE_OK)
        sqlite3_reset(cursor->rows);
    if (!is_taken)
        return false;
    slot->has_thread = slot->events >= LEAST_EVENTS_FOR_A_THREAD &&
                       pthread_create(&slot->thread, NULL, unpack, slot) == 0;
    if (!slot->has_thread)
        unpack(slot);
    cursor->fetched++;
    return true;
}

static void add_pool_size(void *context, const struct event *event) {
    struct trace_cursor *cursor = context;
    struct event_batch *batch = &cursor->batch;
    if (batch->pool_size_count == cursor->pool_size_room) {
        size_t room = 2 * cursor->pool_size_room + 1;
        struct pool_size *sizes = realloc(cursor->pool_sizes, room * sizeof *sizes);
        if (!sizes)
            return;
        batch->pool_sizes = cursor->pool_sizes = sizes;
        cursor->pool_size_room = room;
    }
    if (event->device < TRACE_MAX_DEVICES && event->reserved_bytes <= TRACE_MAX_BYTES)
        cursor->pool_sizes[batch->pool_size_count++] = (struct pool_size){
            event->device, event->handle, event->start_ns, event->reserved_bytes};
}

const struct event_batch *trace_cursor_next_batch(struct trace_cursor *cursor) {
    struct event_batch *batch = &cursor->batch;
    if (cursor->given == cursor->fetched)
        find_limits(batch->trace, cursor->most);
    while (cursor->fetched < cursor->given + SLOTS && fetch(cursor)) {
    }
    if (cursor->given == cursor->fetched)
        return NULL;
    if (batch->trace->on_progress)
        batch->trace->on_progress((double)cursor->chunk /
                                  (double)MAX(batch->trace->file->last_chunk, 1));
    batch->pool_size_count = 0;
    while (cursor->previewed < MIN(cursor->fetched, cursor->given + SLOTS - 1)) {
        struct slot *ahead = &cursor->slots[cursor->previewed++ % SLOTS];
        wait_for(ahead);
        chunk_decoder_preview(ahead->decoder, EVENT_POOL_SIZE, add_pool_size, cursor);
    }
    const struct slot *slot = &cursor->slots[cursor->given++ % SLOTS];
    struct trace_losses *losses = batch->losses;
    losses->skipped.events += slot->skipped.events;
    losses->skipped.columns += slot->skipped.columns;
    if (!slot->is_open && !losses->damaged_chunks++)
        losses->first_damage = slot->damage;
    losses->damaged_events += slot->is_open ? 0 : slot->events;
    batch->decoder = slot->decoder;
    return batch;
}

bool trace_cursor_next(struct trace_cursor *cursor, struct event *event) {
    const struct event *next = cursor->batch.decoder ? event_batch_next(&cursor->batch) : NULL;
    while (!next && trace_cursor_next_batch(cursor))
        next = event_batch_next(&cursor->batch);
    if (next)
        *event = *next;
    return next;
}

bool trace_scan(const struct trace *trace, event_visitor *visit, void *context,
                struct trace_losses *losses, struct error *error) {
    struct trace_cursor *cursor = trace_cursor_create(trace, losses, error);
    for (const struct event_batch *batch; cursor && (batch = trace_cursor_next_batch(cursor));)
        for (const struct event *event; (event = event_batch_next(batch));)
            visit(context, event);
    return cursor && trace_cursor_destroy(cursor, error);
}
