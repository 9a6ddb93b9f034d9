#include "analyzer/engine/memory/uses.h"

// A launch with more blocks than this is a table of unrelated tensors, as in a fused optimizer.
#define MOST_RELATED_BLOCKS 12
// Where a site's blocks come from is clear after a few launches.
#define LAUNCHES_NOTED_PER_SITE 32

void uses_deinit(struct uses *uses) {
    arrfree(uses->takes_table);
    arrfree(uses->inputs_noted);
}

// PyTorch's and Apex's fused kernels take a table of addresses whose unused entries are whatever
// lay on the stack: mostly the addresses of recent tensors.
void uses_extend(struct uses *uses) {
    const struct trace *trace = uses->run->trace;
    for (size_t i = arrlenu(uses->takes_table); i < trace->string_count; i++)
        arrput(uses->takes_table, strstr(trace->strings[i], "multi_tensor_apply"));
}

static void add_input(struct site *site, uint32_t input) {
    FOR_EACH (known, site->inputs)
        if (*known == input)
            return;
    arrput(site->inputs, input);
}

// A block's first use is taken to write it, from the other blocks of that use.
COLD static void note_inputs(struct uses *uses, uint32_t site, struct live_block **blocks,
                             size_t count) {
    EXTEND(uses->inputs_noted, arrlenu(uses->run->sites));
    uses->inputs_noted[site]++;
    for (size_t from = 0; from < count; from++)
        if (blocks[from]->block.site != site)
            add_input(&uses->run->sites[site], blocks[from]->block.site);
}

static void note_reach(struct live_block *live, const struct use *use, uint64_t address) {
    struct reach *reach = &live->reach;
    reach->is_used_whole |= use->bytes >= live->block.bytes / 2;
    if (address <= reach->address)
        return;
    reach->advances = reach->leader == use->leader ? reach->advances : 0;
    reach->advances += reach->address && reach->tick < use->step_tick;
    reach->address = address;
    reach->tick = use->tick;
    reach->leader = use->leader;
}

static void note_use(struct live_block *live, const struct use *use) {
    live->has_other_uses |= live->last_use != live->block.first_use && live->last_use != use->what;
    live->block.is_filled_at_once |= use->tick <= live->block.born_tick + FILLING_TICKS;
    live->block.first_use = live->block.first_use ?: use->what;
    live->last_use = use->what;
    live->block.last_use_tick = use->tick;
}

// A table is most of a trace's addresses, and counts only for a block that is new. A history must
// not take an optimizer's state for unused, and has the time to look for each.
static void add_table(struct uses *uses, const struct use *use, const uint64_t *addresses,
                      size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct live_block *live = live_memory_find_recent(uses->memory, addresses[i]);
        struct live_block *old =
            uses->run->contents.has_history ? live_memory_find(uses->memory, addresses[i]) : NULL;
        if (old && old->block.address == addresses[i] && old->block.phase != PHASE_FORWARD)
            old->block.last_use_tick = use->tick;
        if (live && live->block.first_use)
            live->has_other_uses = true;
        else if (live)
            note_use(live, use);
    }
}

void uses_add(struct uses *uses, const struct use *use, const uint64_t *addresses, size_t count) {
    if (!use->what)
        return;
    if (use->what < USE_MEMSET && uses->takes_table[use->what]) {
        add_table(uses, use, addresses, count);
        return;
    }
    struct live_block *blocks[EVENT_MAX_ADDRESSES];
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        struct live_block *live = live_memory_find(uses->memory, addresses[i]);
        if (!live)
            continue;
        if (UNLIKELY(live->block.account == ACCOUNT_DIRECT))
            note_reach(live, use, addresses[i]);
        blocks[found++] = live;
    }
    for (size_t i = 0; i < found; i++) {
        uint32_t site = blocks[i]->block.site;
        if (!blocks[i]->block.first_use && found <= MOST_RELATED_BLOCKS &&
            (site >= arrlenu(uses->inputs_noted) ||
             uses->inputs_noted[site] < LAUNCHES_NOTED_PER_SITE))
            note_inputs(uses, site, blocks, found);
        note_use(blocks[i], use);
    }
}
