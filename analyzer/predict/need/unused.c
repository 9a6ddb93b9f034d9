#include "analyzer/predict/need/unused.h"

// The last that had been called by the model's moment.
static const struct layer *running_model(const struct step_model *model) {
    for (size_t i = model->recorded + model->has_died; i-- > 0;)
        if (model->blocks[i].born_tick <= model->moment &&
            model->blocks[i].phase == PHASE_FORWARD && model->blocks[i].layer)
            return layers_root(&model->run->layers, model->blocks[i].layer);
    return NULL;
}

struct use_horizon use_horizon_of(const struct step_model *model) {
    if (!model->blocks)
        return (struct use_horizon){.model = model};
    struct use_horizon horizon = {model, step_model_pass_at(model, model->moment),
                                  running_model(model), 0, 0};
    const struct summary *run = model->run;
    for (size_t i = 0; horizon.pass && i < horizon.pass->first; i++)
        if (is_weight(&model->blocks[i]) &&
            layers_root(&run->layers, model->blocks[i].layer) == horizon.running)
            horizon.loaded = horizon.loaded ?: model->blocks[i].born_tick;
    for (size_t i = model->recorded + 1;
         model->has_died && horizon.pass && i-- > 0 && model->blocks[i].phase == PHASE_LOADING;)
        horizon.reloading = model->blocks[i].born_tick;
    // A graph's kernels are not all seen.
    if (!run->counts.of_kind[EVENT_LAUNCH] || run->counts.of_kind[EVENT_GRAPH_LAUNCH])
        horizon.pass = NULL;
    return horizon;
}

// Another model's weights can wait on the host, unless this pass trains through them.
static bool is_idle_weight(const struct use_horizon *horizon, const struct block *weight) {
    const struct layer *root = layers_root(&horizon->model->run->layers, weight->layer);
    uint64_t last = last_touch(weight);
    if (weight->traits & TRAIT_OPTIMIZED || !root || !horizon->running || root == horizon->running)
        return false;
    return horizon->pass->backward ? last < horizon->pass->start &&
                                         last > weight->born_tick + FILLING_TICKS * TICK_SCALE
                                   : last <= horizon->model->moment &&
                                         !step_model_has_trained(horizon->model, horizon->pass);
}

// Anything is unused once a whole step has passed without it. So is what this pass has not touched,
// unless it is trained, or may be waiting: for a backward pass, or as labels do for the loss.
bool is_unused(const struct use_horizon *horizon, const struct block *block) {
    const struct step_model *model = horizon->model;
    const struct summary *run = model->run;
    const struct pass *pass = horizon->pass;
    uint64_t last = last_touch(block);
    if (!pass || !is_alive_at(block, model->moment) || block->role == ROLE_WORKSPACE ||
        block->role == ROLE_TEMPORARY || block->account != ACCOUNT_POOL ||
        stack_of_block(run, block)->server_pool)
        return false;
    if (horizon->reloading)
        return last < horizon->reloading && last > block->born_tick;
    if (last < MIN(model->earlier_step, pass->start) &&
        !(block->role == ROLE_OPTIMIZER_STATE && model->is_first_update))
        return true;
    if (is_weight(block))
        return is_idle_weight(horizon, block);
    if (last >= pass->start || block->role == ROLE_GRADIENT || block->role == ROLE_OPTIMIZER_STATE)
        return false;
    bool is_earlier_passes =
        pass > model->passes && (last < pass[-1].backward || block->phase == PHASE_FORWARD);
    return !model->has_died || is_earlier_passes ||
           last > block->born_tick + FILLING_TICKS * TICK_SCALE || last < horizon->loaded ||
           is_spare_copy(model, block) ||
           (block->holder && run->holders[block->holder - 1].hold & HOLD_TRACEBACK);
}
