#include "analyzer/predict/need/unused.h"

// A use this soon after a block's birth is what filled it.
#define FILLING_TICKS (16 * TICK_SCALE)

static uint64_t newest_weight(const struct step_model *model, const struct pass *pass) {
    for (size_t i = pass->first; i-- > 0;)
        if (is_weight(&model->blocks[i]))
            return model->blocks[i].born_tick;
    return 0;
}

// What the job trains is needed again, unless a whole step has passed without it. Anything else is
// unused if the pass that is under way began after its last use, and nothing waits for it: a
// backward pass for an activation, or the loss for a batch's labels.
bool is_unused(const struct step_model *model, const struct block *block) {
    const struct summary *run = model->run;
    const struct pass *pass = step_model_pass_at(model, model->moment);
    uint64_t last = last_touch(block);
    if (!run->counts.of_kind[EVENT_LAUNCH] || !is_alive_at(block, model->moment) ||
        block->role == ROLE_WORKSPACE || block->role == ROLE_TEMPORARY ||
        block->account != ACCOUNT_POOL || run->counts.of_kind[EVENT_GRAPH_LAUNCH])
        return false;
    bool has_been_read = last > block->born_tick + FILLING_TICKS;
    if (!pass || last >= pass->start)
        return false;
    if (last < model->earlier_step)
        return true;
    if (is_weight(block) || block->role == ROLE_GRADIENT || block->role == ROLE_OPTIMIZER_STATE)
        return is_weight(block) && has_been_read && last < newest_weight(model, pass) &&
               layers_root(&run->layers, block->layer) !=
                   layers_root(&run->layers, model->blocks[pass->first].layer);
    bool is_earlier_passes =
        pass > model->passes && (last < pass[-1].backward || block->phase == PHASE_FORWARD);
    return !model->has_died || is_earlier_passes || has_been_read ||
           run->stacks[run->sites[block->site].key.stack].in_loader;
}
