// The blocks of a few steps around a failure or a peak, each with its purpose, to be edited and
// played again. A step that died is carried on to its end.
#pragma once

#include "analyzer/engine/summary/summary.h"

// The model's ticks are the run's, times this, so that an edit can put blocks between them.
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
    size_t
        recorded; // the blocks after these were added, and the first of them is the failed request
    bool has_died;
    uint64_t earlier_peak; // before the moment's pass
    uint64_t earlier_step; // the start of the last whole step before the moment's, or 0
    // Of a pass that died, against the one before: the site that grew most, and by what factor.
    uint32_t grown_site;
    double growth;
    uint64_t guessed_bytes; // of activations, in layers like none that ran
    bool is_first_update;   // no optimizer had finished a step
};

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

static inline bool is_weight(const struct block *block) {
    return block->role == ROLE_PARAMETER || block->role == ROLE_FROZEN;
}

// Read from a file or copied whole, and so no part of a batch.
static inline bool is_spare_copy(const struct step_model *model, const struct block *block) {
    const struct stack_info *info = &model->run->stacks[model->run->sites[block->site].key.stack];
    return info->in_loader || info->in_deepcopy;
}

static inline uint64_t last_touch(const struct block *block) {
    return MAX(block->born_tick, block->last_use_tick);
}

static inline void resize_block(struct block *block, double factor) {
    block->bytes = block->requested_bytes = (uint64_t)((double)block->requested_bytes * factor);
}
