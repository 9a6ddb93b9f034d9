#include "tracer/python/scan/found_blocks.h"

#include "tracer/core/recorder.h"

// Their events then fill under half of the queue, and push out none of the job's.
#define MOST_BLOCKS 100000

void found_blocks_deinit(struct found_blocks *blocks) {
    scratch_release(&blocks->all.array);
    scratch_map_release(&blocks->numbers);
}

struct found_block *found_blocks_get(struct found_blocks *blocks, uint64_t address) {
    uint32_t number = address ? scratch_map_get(&blocks->numbers, address) : 0;
    if (number || !address)
        return number ? &blocks->all.items[number - 1] : NULL;
    if (blocks->all.count < MOST_BLOCKS &&
        ARRAY_ADD(&blocks->all, (struct found_block){.address = address}) &&
        scratch_map_set(&blocks->numbers, address, (uint32_t)blocks->all.count))
        return &blocks->all.items[blocks->all.count - 1];
    blocks->is_cut_short = true;
    return NULL;
}

void record_with_path(struct event *event, const struct paths *paths, uint32_t path) {
    struct path own = paths->all.items[path];
    event->name = path ? record_string(paths_text(paths, path)) : 0;
    event->signature = own.scope ? record_string(paths_text(paths, own.scope)) : 0;
    event->hold = own.hold;
    record_event(event);
}

void found_blocks_record(const struct found_blocks *blocks, const struct paths *paths) {
    for (size_t i = 0; i < blocks->all.count; i++) {
        struct found_block block = blocks->all.items[i];
        record_with_path(&(struct event){.kind = EVENT_TENSOR,
                                         .address = block.address,
                                         .role = block.role,
                                         .instance = block.layer,
                                         .traits = block.traits,
                                         .bytes = block.seen_bytes},
                         paths, block.path);
        if (block.shape)
            record_event(&(struct event){
                .kind = EVENT_SHAPE, .address = block.address, .signature = block.shape});
    }
}
