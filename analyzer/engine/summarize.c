// Makes a summary of the engine as it is, and changes nothing in it.
#include "analyzer/engine/memory/survivors.h"
#include "analyzer/engine/state.h"

// Pools take no less than this from the driver at a time.
#define LARGE_BLOCK_BYTES (2 * MIB)
// A block whose highest address in use rose in this many steps is being handed out in pieces.
#define ADVANCES_OF_A_POOL 3
// In all of a timeline's samples together, which keeps them under 300 MB.
#define MAX_SAMPLED_BLOCKS 4000000

// The steps of all the loops, numbered on from one to the next. An stb_ds array.
static struct step_start *all_steps(const struct summary *summary) {
    struct step_start *starts = NULL;
    uint64_t before = 0;
    for (const struct loop *loop = summary->loops; loop <= last_loop(summary);
         before += loop++->steps)
        FOR_EACH (start, loop->starts)
            if (start->step <= loop->steps && (!starts || start->tick > arrlast(starts).tick))
                arrput(starts,
                       ((struct step_start){before + start->step, start->tick, start->time_ns}));
    return starts;
}

struct ending {
    const struct engine *engine;
    struct summary *summary;
    uint64_t tick;
    struct step_start *steps;
};

static void add_last_survivor(const struct ending *ending, const struct live_block *live) {
    struct summary *summary = ending->summary;
    const struct block *block = &live->block;
    if (block->born_tick > ending->tick)
        return;
    uint32_t group = ending->engine->compiles.span_groups[live->compile.span];
    if (is_segment(block) && group) {
        summary->compiles.groups[group - 1].kept_segments++;
        summary->compiles.groups[group - 1].kept_segment_bytes += block->bytes;
    }
    if (block->account == ACCOUNT_DIRECT && block->bytes >= LARGE_BLOCK_BYTES)
        arrput(summary->large_blocks,
               ((struct large_block){block->bytes, block->born_tick, live->born_ns,
                                     live->compiles_before, block->site,
                                     live->reach.advances >= ADVANCES_OF_A_POOL &&
                                         !live->reach.is_used_whole}));
    if ((is_allocated(block) || block->account == ACCOUNT_FRAMEWORK_LIBRARY) &&
        step_at(ending->steps, ending->tick) >=
            step_at(ending->steps, block->born_tick) + STEPS_TO_OUTLIVE)
        survivors_add(summary->sites, live, &ending->engine->compiles, ending->steps);
}

static void add_last_survivors(const struct engine *engine, uint64_t end_tick,
                               struct summary *summary) {
    struct ending ending = {engine, summary, end_tick, all_steps(summary)};
    if (engine->survivors_leader != engine->loops.leaders)
        survivors_clear(summary->sites);
    FOR_EACH (live, engine->memory.blocks)
        if ((*live)->references)
            add_last_survivor(&ending, *live);
    for (ptrdiff_t i = 0; i < hmlen(engine->objects); i++)
        add_last_survivor(&ending, &engine->objects[i].life);
    FOR_EACH (freed, engine->teardown.freed)
        add_last_survivor(&ending, freed);
    arrfree(ending.steps);
}

static int by_birth(const void *a, const void *b) {
    return ORDER(((const struct block *)a)->born_tick, ((const struct block *)b)->born_tick);
}

// Every block that a snapshot may need, by birth. Those that are alive die after all else.
static struct block *gather_blocks(const struct engine *engine, struct summary *summary) {
    struct block *blocks = engine->dead;
    UNSHARE(blocks);
    struct roles roles = engine->roles;
    roles_end(&roles);
    uint64_t tick = engine->now.tick;
    FOR_EACH (each, engine->memory.blocks) {
        if (!(*each)->references)
            continue;
        struct block block = (*each)->block;
        block.role = roles_judge(&roles, *each);
        block.died_tick = ++tick;
        arrput(blocks, block);
        uint64_t *last_use = &summary->devices[block.device].last_use_tick;
        *last_use = MAX(*last_use, MAX(block.born_tick, block.last_use_tick));
        if (summary->contents.has_history && is_allocated(&block) &&
            (!summary->is_history_cut || block.born_tick < engine->history_end_tick))
            arrput(summary->history, block);
        uses_note(summary->sites[block.site].uses, (*each)->block.first_use);
        uses_note(summary->sites[block.site].uses, (*each)->last_use);
    }
    FOR_EACH (block, blocks)
        roles_settle(block, summary->loops);
    FOR_EACH (block, summary->history)
        roles_settle(block, summary->loops);
    SORT(blocks, by_birth);
    return blocks;
}

static struct snapshot with_blocks(struct snapshot snapshot, uint32_t device,
                                   const struct block *blocks) {
    FOR_EACH (block, blocks) {
        if (block->born_tick > snapshot.tick)
            break;
        if (block->died_tick > snapshot.tick && block->device == device)
            arrput(snapshot.blocks, *block);
    }
    return snapshot;
}

static void add_device(const struct engine *engine, uint32_t id, const struct block *blocks,
                       uint64_t end_tick, struct summary *summary) {
    const struct device_state *state = &engine->devices[id];
    struct device_history *device = &summary->devices[id];
    for (size_t moment = 0; moment < MOMENT_REQUESTED; moment++) {
        struct snapshot snapshot = moment == MOMENT_END && !engine->teardown.has_begun
                                       ? device_now(engine, id, summary->duration_ns)
                                       : state->moments[moment];
        arrput(device->snapshots, with_blocks(snapshot, id, blocks));
    }
    const struct usage *last = &device->snapshots[MOMENT_END].usage;
    summary->final.allocated += usage_allocated(last);
    summary->final.reserved += usage_reserved(last);
    summary->final.framework_library += last->bytes[ACCOUNT_FRAMEWORK_LIBRARY];
    summary->final.pinned += last->bytes[ACCOUNT_PINNED];
    size_t stride = MAX(arrlenu(state->samples) * arrlenu(blocks) / MAX_SAMPLED_BLOCKS + 1,
                        engine->device_count);
    for (size_t i = stride - 1; i < arrlenu(state->samples) && state->samples[i].tick < end_tick;
         i += stride)
        arrput(device->samples, with_blocks(state->samples[i], id, blocks));
}

static void add_requested(const struct engine *engine, const struct candidate *steps,
                          const struct block *blocks, uint64_t end_tick, struct summary *summary) {
    FOR_EACH (has_come, summary->have_come)
        *has_come = false;
    FOR_EACH (each, engine->requested) {
        if ((each->arrival.candidate && each->arrival.candidate != steps) ||
            each->snapshot.tick > end_tick)
            continue;
        struct snapshot **snapshots = &summary->devices[each->device].snapshots;
        size_t moment = MOMENT_REQUESTED + each->arrival.request;
        EXTEND(*snapshots, moment + 1);
        if (*snapshots && !(*snapshots)[moment].is_taken)
            (*snapshots)[moment] = with_blocks(each->snapshot, each->device, blocks);
        summary->have_come[each->arrival.request] = true;
    }
}

static void stop_at_teardown(const struct teardown *teardown, struct summary *summary) {
    summary->work = teardown->work;
    summary->duration_ns = teardown->duration_ns;
    summary->last_host_bytes = teardown->host_bytes;
    for (size_t i = 0; i < arrlenu(summary->pools); i++) {
        bool was_known = i < arrlenu(teardown->pools);
        summary->pools[i].final_allocated = was_known ? teardown->pools[i].final_allocated : 0;
        summary->pools[i].final_reserved = was_known ? teardown->pools[i].final_reserved : 0;
    }
}

struct summary *engine_summarize(const struct engine *engine) {
    struct summary *summary = summary_copy(&engine->run);
    stacks_extend(summary->trace, &summary->stacks);
    stacks_find_helpers(summary->trace, summary->stacks);
    EXTEND(summary->launches, summary->trace->string_count);
    summary->counts.disagreements = engine->memory.disagreements;
    summary->work = engine->now.work;
    if (engine->teardown.has_begun)
        stop_at_teardown(&engine->teardown, summary);
    uint64_t end_tick = engine->teardown.has_begun ? engine->teardown.tick : engine->now.tick;
    const struct candidate *steps = loops_summarize(&engine->loops, end_tick, summary);
    for (size_t id = 0; id < arrlenu(summary->sites); id++)
        if (engine->sites[id].peak_tick < last_loop(summary)->first_tick)
            summary->sites[id].peak_before_tail = engine->sites[id].peak;
    add_last_survivors(engine, end_tick, summary);

    struct block *blocks = gather_blocks(engine, summary);
    for (uint32_t id = 0; id < engine->device_count; id++)
        add_device(engine, id, blocks, end_tick, summary);
    add_requested(engine, steps, blocks, end_tick, summary);
    arrfree(blocks);
    if (engine->timeline)
        timeline_summarize(engine, &summary->bins);
    return summary;
}
