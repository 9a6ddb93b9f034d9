// The blocks of a few steps around a failure or a peak, each with its purpose, to be played
// again.
#pragma once

#include "analyzer/engine/summary/summary.h"

// The model's ticks are the run's, times this, so that a block can be freed between two of them.
#define TICK_SCALE 4
#define NEVER (UINT64_MAX / 2)

// From one start of the job's model to the next, with any backward pass and update.
struct pass {
    uint64_t start;
    uint64_t backward; // its first tick; 0 if there is none
    size_t first;      // its first block
    uint64_t key;      // of that block: passes from one line have the same
};

// All arrays are stb_ds's.
struct step_model {
    const struct summary *run;
    uint32_t device;
    // By birth. ROLE_ACTIVATION is all that comes and goes with a batch, ROLE_TEMPORARY the
    // optimizer's own, and ROLE_OTHER what stays.
    struct block *blocks;
    struct pass *passes;
    uint64_t moment; // of the failure or the peak
    size_t recorded; // the block after these is the failed request
    bool has_died;
    uint64_t earlier_step; // the start of the last whole step before the moment's, or 0
    bool is_first_update;  // no optimizer had finished a step
};

#define NO_SITE UINT32_MAX

// As the block that it would have been. It has NO_SITE if its line had made none.
struct block failed_request(const struct summary *run);

// It reads the trace again. False if those steps are not all there, or have too many blocks.
bool step_model_make(const struct summary *run, uint32_t device, struct step_model *model);
void step_model_deinit(struct step_model *model);

// NULL if no layer had been called by then.
const struct pass *step_model_pass_at(const struct step_model *model, uint64_t tick);
uint64_t step_model_pass_end(const struct step_model *model, const struct pass *pass);

// Whether an earlier pass from the same line had a backward pass.
bool step_model_has_trained(const struct step_model *model, const struct pass *pass);

// Which block of one pass is which of another.
static inline uint64_t block_key(const struct block *block) {
    return hash_with(block->site, block->layer);
}

static inline bool is_alive_at(const struct block *block, uint64_t tick) {
    return block->born_tick <= tick && block->died_tick > tick;
}

// Read from a file or copied whole, and so no part of a batch.
static inline bool is_spare_copy(const struct step_model *model, const struct block *block) {
    const struct stack_info *info = &model->run->stacks[model->run->sites[block->site].key.stack];
    return info->in_loader || info->in_deepcopy;
}

static inline uint64_t last_touch(const struct block *block) {
    return MAX(block->born_tick, block->last_use_tick);
}
