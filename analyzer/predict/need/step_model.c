#include "analyzer/predict/need/step_model.h"

#include "analyzer/engine/engine.h"

#define STEPS_BEFORE 3
#define STEPS_AFTER 2
// Each replay goes through them all.
#define MAX_BLOCKS 400000

struct window {
    uint64_t from;
    uint64_t moment;
    uint64_t until;
    uint64_t earlier_step;
};

// Of a peak that comes in every step, the first time.
static struct window window_of(const struct summary *run, uint32_t device, bool has_died) {
    const struct high *highs = run->devices[device].highs;
    struct window window = {.moment = has_died ? run->failures.last.tick : arrlast(highs).tick,
                            .until = NEVER};
    const struct loop *loop = last_loop(run);
    if (loop_step_at(loop, window.moment) <= 2 * STEPS_BEFORE || !loop_has_steps(loop))
        loop = run->loops;
    uint64_t step = loop_has_steps(loop) ? loop_step_at(loop, window.moment) : 0;
    // With an optimizer that has yet to run, what repeats may be the parts of its first step.
    bool is_first_step =
        has_died && run->optimizers && !run->has_optimizer && run->counts.allocations <= MAX_BLOCKS;
    if (step > STEPS_BEFORE && !is_first_step)
        window.from = start_of_step(loop->starts, step - STEPS_BEFORE).tick;
    window.earlier_step = step > 1 ? start_of_step(loop->starts, step - 1).tick : 0;
    if (!has_died && loop_has_steps(loop) && step + STEPS_AFTER <= loop->steps)
        window.until = start_of_step(loop->starts, step + STEPS_AFTER).tick;
    return window;
}

static struct summary *read_again(const struct summary *run, struct window window) {
    struct trace_losses losses = {0};
    struct trace_cursor *cursor = trace_cursor_create(run->trace, &losses, &(struct error){0});
    if (!cursor)
        return NULL;
    struct engine *engine = engine_create(
        run->trace, &(struct engine_options){
                        .contents = {.has_history = true, .history_from_tick = window.from}});
    for (const struct event_batch *batch;
         engine_tick(engine) < window.until && (batch = trace_cursor_next_batch(cursor));)
        engine_feed(engine, batch);
    engine_end_input(engine);
    struct summary *again =
        trace_cursor_destroy(cursor, &(struct error){0}) ? engine_summarize(engine) : NULL;
    engine_destroy(engine);
    return again;
}

static int by_birth(const void *a, const void *b) {
    return ORDER(((const struct block *)a)->born_tick, ((const struct block *)b)->born_tick);
}

// The whole run knows more of a block that lives long: its last use, and what later scans saw.
static struct block with_hindsight(const struct snapshot *peak, struct block block) {
    const struct block *known =
        peak && peak->blocks
            ? bsearch(&block, peak->blocks, arrlenu(peak->blocks), sizeof block, by_birth)
            : NULL;
    if (!known)
        return block;
    struct block whole = *known;
    whole.last_use_tick = MAX(whole.last_use_tick, block.last_use_tick);
    return whole;
}

static void take_blocks(struct step_model *model, const struct summary *again,
                        struct window window) {
    const struct snapshot *peak =
        model->has_died ? NULL : snapshot_at(model->run, model->device, MOMENT_PEAK);
    uint64_t end =
        model->has_died ? window.moment : MIN(window.until, last_loop(model->run)->end_tick);
    FOR_EACH (each, again->history) {
        if (each->device != model->device || each->born_tick > end)
            continue;
        struct block block = with_hindsight(peak, *each);
        if (model->run->stacks[model->run->sites[block.site].key.stack].in_recomputation)
            block.phase = PHASE_BACKWARD;
        block.born_tick *= TICK_SCALE;
        block.last_use_tick =
            (model->has_died ? MIN(block.last_use_tick, end) : block.last_use_tick) * TICK_SCALE;
        block.died_tick = block.died_tick > end ? NEVER : block.died_tick * TICK_SCALE;
        arrput(model->blocks, block);
    }
    SORT(model->blocks, by_birth);
}

// A job with no layers has only its own lines for a forward pass.
static void find_passes(struct step_model *model, uint64_t from) {
    bool has_layers = false;
    FOR_EACH (block, model->blocks)
        has_layers |= block->phase == PHASE_FORWARD && block->born_tick >= from;
    uint64_t last_key = 0;
    struct {
        uint64_t key;
    } *roots = NULL;
    FOR_EACH (block, model->blocks) {
        struct pass *pass = arrlen(model->passes) ? &arrlast(model->passes) : NULL;
        if (block->born_tick < from || is_weight(block) || block->role == ROLE_WORKSPACE)
            continue;
        if (pass && !pass->backward && block->phase == PHASE_BACKWARD)
            pass->backward = block->born_tick;
        bool is_forward = has_layers ? block->phase == PHASE_FORWARD : block->phase == PHASE_SCRIPT;
        uint64_t key = block_key(block);
        // Another model takes over from one that has run by itself again and again.
        const struct layer *root =
            is_forward ? layers_root(&model->run->layers, block->layer) : NULL;
        bool is_new_model = root && hmgeti(roots, root->key) < 0;
        if (is_new_model)
            hmputs(roots, (typeof(*roots)){root->key});
        is_new_model &= pass && pass > model->passes && pass[-1].key == pass->key;
        if (is_forward &&
            (!pass || pass->backward || is_new_model || (key == pass->key && last_key != key)))
            arrput(model->passes,
                   ((struct pass){block->born_tick, 0, (size_t)(block - model->blocks), key}));
        last_key = key;
    }
    hmfree(roots);
}

const struct pass *step_model_pass_at(const struct step_model *model, uint64_t tick) {
    size_t low = 0;
    for (size_t high = arrlenu(model->passes); low < high;) {
        size_t middle = (low + high) / 2;
        if (model->passes[middle].start <= tick)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &model->passes[low - 1] : NULL;
}

uint64_t step_model_pass_end(const struct step_model *model, const struct pass *pass) {
    return pass < &arrlast(model->passes) ? pass[1].start : NEVER;
}

bool step_model_has_trained(const struct step_model *model, const struct pass *pass) {
    for (const struct pass *each = model->passes; each < pass; each++)
        if (each->key == pass->key && each->backward)
            return true;
    return false;
}

// A batch is made just before its pass, and may last into the next.
static enum role purpose_of(const struct step_model *model, const struct block *block,
                            uint64_t from) {
    // A whole layer's weights or gradients, whatever the batch and the number of shards.
    const struct summary *run = model->run;
    if (run->stacks[run->sites[block->site].key.stack].gathers_shards &&
        (block->phase == PHASE_FORWARD ||
         (block->phase == PHASE_BACKWARD && block->role != ROLE_GRADIENT)))
        return ROLE_OTHER;
    if (block->role != ROLE_OTHER && block->role != ROLE_ACTIVATION &&
        block->role != ROLE_TEMPORARY)
        return block->role;
    if (block->phase == PHASE_OPTIMIZER)
        return ROLE_TEMPORARY;
    size_t count = arrlenu(model->passes);
    bool is_recent =
        block->born_tick >= (count ? model->passes[count - MIN(count, 2)].start : NEVER);
    bool is_in_step = block->phase == PHASE_FORWARD || block->phase == PHASE_SCRIPT ||
                      block->phase == PHASE_BACKWARD;
    return is_in_step && (is_recent || (block->born_tick >= from && block->died_tick != NEVER)) &&
                   !is_spare_copy(model, block)
               ? ROLE_ACTIVATION
               : ROLE_OTHER;
}

struct block failed_request(const struct summary *run) {
    const struct failure *failure = &run->failures.last;
    const struct stack_info *info = &run->stacks[failure->stack];
    struct block block = {.bytes = failure->bytes,
                          .requested_bytes = failure->bytes,
                          .stream = failure->stream,
                          .layer = failure->layer,
                          .made_tick = failure->tick,
                          .died_tick = NEVER,
                          .site = NO_SITE,
                          .shape = failure->shape,
                          .device = (uint8_t)failure->device,
                          .account =
                              failure->origin == ORIGIN_POOL ? ACCOUNT_POOL : ACCOUNT_DIRECT};
    FOR_EACH (site, run->sites)
        if (site->key.stack == failure->own_stack && site->key.shown_stack == failure->stack &&
            site->key.origin == failure->origin && site->key.makes == MAKES_BLOCKS &&
            site->key.device == failure->device)
            block.site = (uint32_t)(site - run->sites);
    block.phase = info->in_autograd || info->in_recomputation ? PHASE_BACKWARD
                  : info->in_loading || info->in_loader       ? PHASE_LOADING
                  : info->in_optimizer                        ? PHASE_OPTIMIZER
                  : info->module_entry                        ? PHASE_FORWARD
                                                              : PHASE_SCRIPT;
    block.role = block.phase == PHASE_LOADING   ? ROLE_PARAMETER
                 : info->makes_optimizer_state  ? ROLE_OPTIMIZER_STATE
                 : block.phase == PHASE_FORWARD ? ROLE_ACTIVATION
                                                : ROLE_TEMPORARY;
    return block;
}

bool step_model_make(const struct summary *run, uint32_t device, struct step_model *model) {
    *model =
        (struct step_model){.run = run, .device = device, .has_died = run->failures.is_pending};
    if (run->contents.is_followed || !run->has_tensors || !run->devices[device].highs)
        return false;
    struct window window = window_of(run, device, model->has_died);
    if (run->has_folds && time_at(run->progress, window.from) <= run->last_folded_ns)
        return false;
    struct summary *again = read_again(run, window);
    if (again && !again->is_history_cut && arrlen(again->history) <= MAX_BLOCKS)
        take_blocks(model, again, window);
    summary_destroy(again);
    if (!model->blocks)
        return false;
    model->moment = window.moment * TICK_SCALE + model->has_died;
    model->earlier_step = window.earlier_step * TICK_SCALE;
    model->recorded = arrlenu(model->blocks);
    if (model->has_died) {
        struct block request = failed_request(run);
        request.site = request.site == NO_SITE ? arrlast(model->blocks).site : request.site;
        request.born_tick = model->moment;
        request.role = ROLE_OTHER;
        arrput(model->blocks, request);
    }
    find_passes(model, window.from * TICK_SCALE);
    FOR_EACH (block, model->blocks)
        block->role = purpose_of(model, block, window.from * TICK_SCALE);
    const struct pass *pass = step_model_pass_at(model, model->moment);
    // Before the steps can be counted, an optimizer's first blocks show that one is over.
    FOR_EACH (block, model->blocks)
        if (!model->earlier_step && block->phase == PHASE_OPTIMIZER && pass &&
            block->born_tick < pass->start && step_model_pass_at(model, block->born_tick))
            model->earlier_step = model->passes->start;
    model->is_first_update = model->has_died && !window.from;
    FOR_EACH (block, model->blocks)
        if (block->phase == PHASE_OPTIMIZER && pass && block->born_tick < pass->start)
            model->is_first_update = false;
    return true;
}

void step_model_deinit(struct step_model *model) {
    arrfree(model->blocks);
    arrfree(model->passes);
}
