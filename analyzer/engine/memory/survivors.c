#include "analyzer/engine/memory/survivors.h"

// A site with more kernels or groups of compiles than this has no few that stand out.
#define MAX_TALLIES 256

// The tally in an stb_ds array whose `member` is `wanted`, which is added if there is room; or
// NULL.
#define TALLY(tallies, member, wanted) \
    ({ \
        size_t at_ = 0; \
        while (at_ < arrlenu(tallies) && (tallies)[at_].member != (wanted)) \
            at_++; \
        if (at_ == arrlenu(tallies) && at_ < MAX_TALLIES) \
            arrput(tallies, (typeof(*(tallies))){.member = (wanted)}); \
        at_ < MAX_TALLIES ? &(tallies)[at_] : NULL; \
    })

static void add_use(struct survivors *survivors, uint32_t use, bool is_first) {
    struct use_tally *tally = TALLY(survivors->uses, use, use);
    if (tally)
        ++*(is_first ? &tally->first : &tally->last);
}

static void add_compile(struct survivors *survivors, uint32_t group, bool is_during) {
    struct compile_tally *tally = TALLY(survivors->compiles, group, group);
    if (tally)
        ++*(is_during ? &tally->during : &tally->after);
}

void survivors_add(struct site *sites, const struct live_block *live,
                   const struct compile_tracker *compiles, const struct step_start *steps) {
    const struct block *block = &live->block;
    struct survivors *survivors = &sites[block->site].survivors;
    uint64_t born_step = step_at(steps, block->born_tick);
    survivors->count++;
    survivors->with_other_uses += live->has_other_uses;
    if (live->block.first_use) {
        survivors->used_later +=
            step_at(steps, block->last_use_tick) >= born_step + STEPS_TO_OUTLIVE;
        add_use(survivors, live->block.first_use, true);
        add_use(survivors, live->last_use, false);
    }
    uint32_t during = compiles->span_groups[live->compile.span];
    if (during)
        add_compile(survivors, during - 1, true);
    else if (live->compile.latest && born_step <= step_at(steps, live->compile.latest_tick) + 1)
        add_compile(survivors, live->compile.latest - 1, false);
}

void survivors_clear(struct site *sites) {
    FOR_EACH (site, sites) {
        arrfree(site->survivors.uses);
        arrfree(site->survivors.compiles);
        site->survivors = (struct survivors){0};
    }
}
