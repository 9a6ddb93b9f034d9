// Events that only earlier releases wrote, each played as events of today.
#include "analyzer/engine/state.h"

// With no segments to lie in, as on a CPU, each device's blocks have a range of their own.
#define DEVICE_RANGE_BYTES (1ULL << 48)

// What a framework's pool code took is the pool's segments.
static void claim_segments(struct engine *engine) {
    FOR_EACH (each, engine->memory.blocks) {
        const struct block *block = &(*each)->block;
        if (!(*each)->references || is_in_pool(block->origin) || !is_allocated(block))
            continue;
        const struct stack_info *stack =
            &engine->run.stacks[engine->run.sites[block->site].key.stack];
        if (stack->in_pool_library && !stack->library_entry)
            live_memory_claim(&engine->memory, *each, ACCOUNT_OTHER_SEGMENT, 0);
    }
}

// Moves the block to the first room at or after its address, and cuts it to that segment's end.
static void place_in_segment(const struct engine *engine, struct event *block) {
    const struct block *first = NULL;
    FOR_EACH (each, engine->memory.blocks) {
        const struct block *segment = &(*each)->block;
        if ((*each)->references && segment->account == ACCOUNT_OTHER_SEGMENT &&
            segment->device == block->device &&
            segment->address + segment->bytes > block->address &&
            (!first || segment->address < first->address))
            first = segment;
    }
    if (first) {
        block->address = MAX(block->address, first->address);
        block->bytes = MIN(block->bytes, first->address + first->bytes - block->address);
    } else if (!block->address) {
        block->address = (block->device + 1) * DEVICE_RANGE_BYTES;
    }
}

// A sample gives only a pool's total. A rise becomes a new block, and a fall frees the newest.
void play_pool_sample(struct engine *engine, const struct event *sample) {
    struct event **blocks = &engine->devices[sample->device].sampled_blocks;
    struct event_counts counts = engine->run.counts;
    uint64_t held = 0;
    FOR_EACH (block, *blocks)
        held += block->bytes;
    while (held > sample->bytes) {
        struct event block = arrpop(*blocks);
        block.kind = EVENT_FREE;
        live_memory_free(&engine->memory, &block);
        held -= block.bytes;
    }
    if (held < sample->bytes)
        claim_segments(engine);
    while (held < sample->bytes) {
        const struct event *last = arrlen(*blocks) ? &arrlast(*blocks) : NULL;
        struct event block = {.kind = EVENT_ALLOC,
                              .origin = ORIGIN_OTHER_POOL,
                              .device = sample->device,
                              .pool = sample->pool,
                              .address = last ? last->address + last->bytes : 0,
                              .bytes = sample->bytes - held};
        place_in_segment(engine, &block);
        play_allocation(engine, &block, 0);
        arrput(*blocks, block);
        held += block.bytes;
    }
    uint32_t pool =
        find_pool(engine, (uint32_t)sample->pool, (uint32_t)sample->device, ACCOUNT_OTHER_POOL);
    engine->run.pools[pool - 1].kind = POOL_SAMPLED;
    engine->run.counts = counts;
}
