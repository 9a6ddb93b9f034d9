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
static void note_inputs(struct uses *uses, struct live_block **blocks, size_t count) {
    EXTEND(uses->inputs_noted, arrlenu(uses->run->sites));
    for (size_t to = 0; to < count; to++) {
        uint32_t site = blocks[to]->block.site;
        if (blocks[to]->first_use || uses->inputs_noted[site] == LAUNCHES_NOTED_PER_SITE)
            continue;
        uses->inputs_noted[site]++;
        for (size_t from = 0; from < count; from++)
            if (blocks[from]->block.site != site)
                add_input(&uses->run->sites[site], blocks[from]->block.site);
    }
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

void uses_add(struct uses *uses, const struct use *use, const uint64_t *addresses, size_t count) {
    struct live_block *blocks[EVENT_MAX_ADDRESSES];
    size_t found = 0;
    bool is_doubtful = use->what < USE_MEMSET && uses->takes_table[use->what];
    for (size_t i = 0; i < count && use->what; i++) {
        // A table is most of a trace's addresses, and counts only for a block that is new.
        struct live_block *live = is_doubtful ? live_memory_find_recent(uses->memory, addresses[i])
                                              : live_memory_find(uses->memory, addresses[i]);
        if (!live)
            continue;
        if (live->block.account == ACCOUNT_DIRECT)
            note_reach(live, use, addresses[i]);
        blocks[found++] = live;
    }
    if (!is_doubtful && found <= MOST_RELATED_BLOCKS)
        note_inputs(uses, blocks, found);
    for (size_t i = 0; i < found; i++) {
        struct live_block *live = blocks[i];
        if (is_doubtful && live->first_use) {
            live->has_other_uses = true;
            continue;
        }
        live->has_other_uses |= live->last_use != live->first_use && live->last_use != use->what;
        live->first_use = live->first_use ?: use->what;
        live->last_use = use->what;
        live->block.last_use_tick = use->tick;
    }
}
