#include "tracer/core/writer/stretch.h"

// Blocks inside a pool, and registered host memory, can have the address of one of the driver's.
static uint64_t block_key(const struct event *event) {
    bool has_address = event->origin != ORIGIN_ARRAY && event->origin != ORIGIN_VIRTUAL &&
                       event->origin != ORIGIN_VIRTUAL_HOST && event->address;
    uint64_t layer = is_inside_pool(event) ? event->origin : event->origin == ORIGIN_PINNED;
    return has_address ? event->address ^ layer << 60 : 0;
}

static void follow(struct stretch *stretch, struct table *live, const struct event *event,
                   uint32_t index, fold_visitor *visit, void *context) {
    uint64_t key = event->kind == EVENT_ALLOC || event->kind == EVENT_FREE ? block_key(event) : 0;
    struct live_block *block = !key                         ? NULL
                               : event->kind == EVENT_ALLOC ? table_add(live, key)
                                                            : table_find(live, key);
    if (key && event->kind == EVENT_ALLOC) {
        if (!block) {
            stretch->has_failed = true;
            return;
        }
        *block = (struct live_block){key, event->bytes, index, 0};
    }
    visit(context, event, index, block);
    if (block && event->kind == EVENT_FREE)
        table_remove(live, block);
}

void stretch_scan(struct stretch *stretch, fold_visitor *visit, void *context) {
    struct table live = TABLE_OF(struct live_block);
    struct chunk_decoder *decoder = chunk_decoder_create();
    uint32_t count = 0;
    stretch->has_failed |= !decoder;
    for (int64_t id = 0; id < stretch->last_chunk && !stretch->has_failed;) {
        struct chunk chunk;
        stretch->has_failed = !trace_writer_next_chunk(stretch->trace, &id, &chunk) ||
                              !chunk_decoder_open(decoder, chunk.data, chunk.size,
                                                  &(struct chunk_skipped){0}, &(struct error){0});
        for (const struct event *event;
             !stretch->has_failed && (event = chunk_decoder_next(decoder));) {
            bool is_inside = id > stretch->after_chunk;
            if (is_inside && count == stretch->event_count)
                stretch->has_failed = true;
            else
                follow(stretch, &live, event, is_inside ? count++ : BEFORE_STRETCH, visit, context);
        }
        stretch->breathe(stretch->trace);
    }
    chunk_decoder_destroy(decoder);
    table_deinit(&live);
}
