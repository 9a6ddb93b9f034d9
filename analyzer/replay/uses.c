#include "analyzer/replay/uses.h"

#include "analyzer/support/containers.h"

// A launch with more blocks than this is a table of unrelated tensors, as in a fused optimizer.
#define MOST_RELATED_BLOCKS 12
// Where a maker's blocks come from is clear after a few launches.
#define FLOWS_NOTED_PER_MAKER 32

// PyTorch's and Apex's fused kernels take a table of addresses whose unused entries are whatever
// lay on the stack: mostly the addresses of recent tensors.
void uses_init(struct uses *uses, const struct trace *trace) {
    *uses = (struct uses){.takes_table = zeroed_array(trace->string_count, sizeof(bool))};
    for (size_t i = 0; i < trace->string_count; i++)
        uses->takes_table[i] = strstr(trace->strings[i], "multi_tensor_apply");
}

void uses_deinit(struct uses *uses) {
    free(uses->takes_table);
    hmfree(uses->tallies);
    hmfree(uses->flows);
    arrfree(uses->survivors);
}

static struct survivors *survivors_of(struct uses *uses, uint32_t maker) {
    while (arrlenu(uses->survivors) <= maker)
        arrput(uses->survivors, (struct survivors){0});
    return &uses->survivors[maker];
}

// A block's first use is taken to write it, from the other blocks of that use.
static void note_flows(struct uses *uses, struct block **blocks, size_t count) {
    for (size_t to = 0; to < count && count <= MOST_RELATED_BLOCKS; to++) {
        if (blocks[to]->first_use ||
            survivors_of(uses, blocks[to]->maker)->flows_noted >= FLOWS_NOTED_PER_MAKER)
            continue;
        uses->survivors[blocks[to]->maker].flows_noted++;
        for (size_t from = 0; from < count; from++)
            if (blocks[from]->maker != blocks[to]->maker)
                hmputs(uses->flows, ((struct flow){{blocks[from]->maker, blocks[to]->maker}}));
    }
}

static void note_reach(struct block *block, uint64_t address, uint64_t bytes, uint64_t step) {
    block->is_used_whole |= bytes >= block->bytes / 2;
    if (address <= block->reach)
        return;
    block->advances += block->reach && step > block->reach_step && block->advances < UINT8_MAX;
    block->reach = address;
    block->reach_step = step;
}

// `bytes` is how much is used from each address, where that is known.
static void note_use(struct uses *uses, struct books *books, const uint64_t *addresses,
                     size_t address_count, uint64_t bytes, uint32_t use, uint64_t step) {
    struct block *blocks[EVENT_MAX_ADDRESSES];
    size_t count = 0;
    bool is_doubtful = use < USE_MEMSET && uses->takes_table[use];
    for (size_t i = 0; i < address_count && use; i++) {
        // A table is most of a trace's addresses, and counts only for a block that is new.
        struct block *block = (is_doubtful ? books_find_recent : books_find)(books, addresses[i]);
        if (!block)
            continue;
        note_reach(block, addresses[i], bytes, step);
        blocks[count++] = block;
    }
    if (!is_doubtful)
        note_flows(uses, blocks, count);
    for (size_t i = 0; i < count; i++) {
        struct block *block = blocks[i];
        if (is_doubtful && block->first_use) {
            block->has_other_uses = true;
            continue;
        }
        block->has_other_uses |= block->last_use != block->first_use && block->last_use != use;
        block->first_use = block->first_use ?: use;
        block->last_use = use;
        block->last_use_step = step;
    }
}

void uses_apply(struct uses *uses, struct books *books, const struct event *event, uint64_t step) {
    if (event->kind == EVENT_LAUNCH)
        note_use(uses, books, event->addresses, event->address_count, 0, (uint32_t)event->name,
                 step);
    else if (event->kind == EVENT_COPY || event->kind == EVENT_MEMSET)
        note_use(uses, books, (const uint64_t[]){event->address, event->source}, 2, event->bytes,
                 transfer_use(event), step);
}

void uses_add(struct uses *uses, struct books *books, uint64_t address, uint32_t use,
              uint64_t step) {
    note_use(uses, books, &address, 1, 0, use, step);
}

static struct use_tally *tally_of(struct uses *uses, struct use_key key) {
    if (hmgeti(uses->tallies, key) < 0) {
        uint32_t *latest = &uses->survivors[key.maker].latest_tally;
        hmputs(uses->tallies, ((struct use_tally){.key = key, .earlier = *latest}));
        *latest = (uint32_t)hmlenu(uses->tallies);
    }
    return hmgetp(uses->tallies, key);
}

void uses_add_survivor(struct uses *uses, const struct block *block) {
    struct survivors *survivors = survivors_of(uses, block->maker);
    survivors->blocks++;
    survivors->used_later += block->last_use_step >= block->born_step + STEPS_TO_OUTLIVE;
    survivors->with_other_uses += block->has_other_uses;
    if (block->first_use) {
        tally_of(uses, (struct use_key){block->maker, block->first_use})->first++;
        tally_of(uses, (struct use_key){block->maker, block->last_use})->last++;
    }
}
