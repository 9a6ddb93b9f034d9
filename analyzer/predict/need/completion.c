#include "analyzer/predict/need/completion.h"

#include <math.h>

#include "analyzer/predict/need/anatomy.h"
#include "analyzer/predict/need/unreached.h"

// A loss over logits keeps their log-softmax, and its backward pass makes two more of that size.
#define LOGITS_IN_BACKWARD 2

struct completion {
    struct step_model *model;
    uint64_t now;
    size_t first; // block of the pass that died
};

static struct block *add_block(struct completion *completion, struct block like, enum role role,
                               enum phase phase, uint64_t bytes) {
    like.role = role;
    like.phase = phase;
    like.bytes = like.requested_bytes = bytes;
    like.last_use_tick = like.born_tick = completion->now += TICK_SCALE;
    like.died_tick = NEVER;
    like.holder = 0;
    arrput(completion->model->blocks, like);
    return &arrlast(completion->model->blocks);
}

static void end_block(struct completion *completion, struct block *block) {
    block->died_tick = MIN(block->died_tick, completion->now += TICK_SCALE);
}

// Plays the blocks from `first` to `end` again from now. Returns the first of the copies.
static size_t repeat(struct completion *completion, size_t first, size_t end, uint64_t from,
                     uint64_t until) {
    struct step_model *model = completion->model;
    size_t copies = arrlenu(model->blocks);
    uint64_t shift = completion->now + TICK_SCALE - from;
    for (size_t i = first; i < end; i++) {
        struct block block = model->blocks[i];
        if (block.role != ROLE_ACTIVATION && block.role != ROLE_TEMPORARY &&
            block.role != ROLE_GRADIENT)
            continue;
        block.born_tick += shift;
        block.last_use_tick = block.last_use_tick ? block.last_use_tick + shift : 0;
        block.died_tick = block.died_tick > until ? NEVER : block.died_tick + shift;
        block.holder = 0;
        arrput(model->blocks, block);
    }
    completion->now = until + shift;
    return copies;
}

struct size_change {
    uint64_t key; // a size in the earlier pass
    double value; // the factor
};

// A size that has not come yet changes as the nearest one did.
static double factor_for(const struct size_change *changes, uint64_t bytes) {
    double factor = 1;
    double nearest = INFINITY;
    for (ptrdiff_t i = 0; i < hmlen(changes); i++) {
        double distance = fabs(log((double)changes[i].key / (double)bytes));
        factor = distance < nearest ? changes[i].value : factor;
        nearest = fmin(nearest, distance);
    }
    return factor;
}

static bool has_weights_size(const struct step_model *model, uint64_t bytes) {
    for (const struct block *block = model->blocks; block < model->blocks + model->passes->first;
         block++)
        if (block->requested_bytes == bytes && is_weight(block))
            return true;
    return false;
}

// Each block of the pass that died has a twin in the earlier one: the next with its site and layer.
// Returns the last twin, or NULL.
static const struct block *find_twins(struct step_model *model, const struct pass *earlier,
                                      size_t first, size_t *twins) {
    struct {
        uint64_t key;
        size_t value; // the next block with that key, plus 1
    } *next = NULL;
    AUTO_FREE size_t *after = zeroed_array(earlier[1].first, sizeof *after);
    for (size_t i = earlier[1].first; i-- > earlier->first;) {
        uint64_t key = block_key(&model->blocks[i]);
        after[i] = hmget(next, key);
        hmput(next, key, i + 1);
    }
    const struct block *last = NULL;
    for (size_t i = first; i < arrlenu(model->blocks); i++) {
        uint64_t key = block_key(&model->blocks[i]);
        if (!(twins[i - first] = hmget(next, key)))
            continue;
        hmput(next, key, after[twins[i - first] - 1]);
        last = &model->blocks[twins[i - first] - 1];
    }
    hmfree(next);
    return last;
}

static void follow_earlier_pass(struct completion *completion, const struct pass *earlier) {
    struct step_model *model = completion->model;
    size_t count = arrlenu(model->blocks) - completion->first;
    AUTO_FREE size_t *twins = zeroed_array(count, sizeof *twins);
    const struct block *last = find_twins(model, earlier, completion->first, twins);
    if (!last)
        return;
    uint64_t from = last->born_tick;
    uint64_t shift = completion->now + TICK_SCALE - from;
    struct size_change *changes = NULL;
    uint64_t most_gained = 0;
    for (size_t i = 0; i < count; i++) {
        struct block *block = &model->blocks[completion->first + i];
        const struct block *twin = twins[i] ? &model->blocks[twins[i] - 1] : NULL;
        if (!twin || block->role != ROLE_ACTIVATION || !twin->requested_bytes)
            continue;
        double factor = (double)block->requested_bytes / (double)twin->requested_bytes;
        hmput(changes, twin->requested_bytes, factor);
        if (block->died_tick != NEVER)
            continue;
        block->died_tick =
            twin->died_tick > earlier[1].start ? NEVER : MAX(twin->died_tick, from) + shift;
        block->last_use_tick =
            twin->last_use_tick > from ? twin->last_use_tick + shift : block->last_use_tick;
        if (block->bytes > twin->bytes + most_gained) {
            most_gained = block->bytes - twin->bytes;
            model->grown_site = block->site;
            model->growth = factor;
        }
    }
    // What the earlier pass left, such as its gradients, makes way for the like of this one.
    uint64_t forward_end = earlier->backward ?: earlier[1].start;
    for (size_t i = earlier->first; i < completion->first && forward_end > from; i++)
        if (model->blocks[i].role == ROLE_ACTIVATION ||
            (model->blocks[i].role == ROLE_GRADIENT && earlier->backward))
            model->blocks[i].died_tick = MIN(model->blocks[i].died_tick, forward_end + shift - 1);
    if (earlier->backward && !arrlast(model->passes).backward)
        arrlast(model->passes).backward = MAX(earlier->backward, from) + shift;
    size_t copies = repeat(completion, (size_t)(last - model->blocks) + 1, earlier[1].first, from,
                           earlier[1].start);
    for (struct block *block = model->blocks + copies; block <= &arrlast(model->blocks); block++)
        if (block->role == ROLE_ACTIVATION && (hmgeti(changes, block->requested_bytes) >= 0 ||
                                               !has_weights_size(model, block->requested_bytes)))
            resize_block(block, factor_for(changes, block->requested_bytes));
    hmfree(changes);
}

// Whether each layer of a list, from this one on, has weights as large as its own.
static bool are_alike_from(const struct step_model *model, const struct layer *first) {
    struct {
        uint64_t key;
        uint64_t value;
    } *weights = NULL;
    FOR_EACH (block, model->blocks) {
        const struct layer *layer =
            is_weight(block) ? repeated_layer(model->run, block->layer) : NULL;
        if (layer)
            ROW_OF(weights, layer->key)->value += block->requested_bytes;
    }
    uint64_t bytes = hmget(weights, first->key);
    bool are_alike = true;
    for (ptrdiff_t i = 0; i < hmlen(model->run->layers.all); i++) {
        const struct layer *layer = &model->run->layers.all[i];
        if (layer->parent == first->parent && layer->order > first->order)
            are_alike &= hmget(weights, layer->key) == bytes;
    }
    hmfree(weights);
    return are_alike;
}

// Plays the last whole layer of a list again for each that is left, if they are all alike. Returns
// the list if so.
static const struct layer *finish_list(struct completion *completion) {
    struct step_model *model = completion->model;
    const struct summary *run = model->run;
    const struct layer *last[2] = {0};
    size_t starts[2] = {0};
    for (size_t i = completion->first; i < arrlenu(model->blocks); i++) {
        const struct layer *layer = repeated_layer(run, model->blocks[i].layer);
        if (layer && layer != last[1]) {
            last[0] = last[1];
            starts[0] = starts[1];
            last[1] = layer;
            starts[1] = i;
        }
    }
    if (!last[0] || last[0]->parent != last[1]->parent || !are_alike_from(model, last[0]))
        return NULL;
    uint64_t *later = NULL;
    for (ptrdiff_t i = 0; i < hmlen(run->layers.all); i++)
        if (run->layers.all[i].parent == last[1]->parent &&
            run->layers.all[i].order >= last[1]->order)
            arrput(later, run->layers.all[i].key);
    // The layer that died is played again whole. What has gone of the one before goes from each.
    uint64_t from = model->blocks[starts[0]].born_tick;
    uint64_t until = model->blocks[starts[1]].born_tick;
    for (size_t i = starts[1]; arrlen(later) > 1 && i < arrlenu(model->blocks); i++)
        end_block(completion, &model->blocks[i]);
    for (ptrdiff_t next = 0; arrlen(later) > 1 && next < arrlen(later); next++) {
        uint64_t end = completion->now + TICK_SCALE + until - from;
        for (size_t i = repeat(completion, starts[0], starts[1], from, model->moment);
             i < arrlenu(model->blocks); i++)
            model->blocks[i].layer =
                repeated_layer(run, model->blocks[i].layer) ? later[next] : model->blocks[i].layer;
        completion->now = end;
    }
    arrfree(later);
    return layers_find(&run->layers, last[1]->parent);
}

static void finish_other_layers(struct completion *completion, const struct layer *finished_list,
                                bool trains) {
    struct step_model *model = completion->model;
    size_t first = arrlenu(model->blocks);
    struct unreached rest =
        unreached_activations(model, completion->first, completion->now, finished_list, trains);
    FOR_EACH (block, rest.blocks) {
        add_block(completion, *block, ROLE_ACTIVATION, PHASE_FORWARD, block->requested_bytes);
        model->guessed_bytes += block->requested_bytes;
    }
    for (size_t i = first; !rest.are_saved && i < arrlenu(model->blocks); i++)
        end_block(completion, &model->blocks[i]);
    arrfree(rest.blocks);
}

// The first block of an embedding has a row for each token, and so have the logits.
static void add_logits(struct completion *completion) {
    struct step_model *model = completion->model;
    const struct block *head = widest_weight(model);
    if (!head || logits_bytes(model, &arrlast(model->passes)))
        return;
    struct block like = *head;
    for (size_t i = completion->first; i < model->recorded; i++) {
        const struct block *block = &model->blocks[i];
        const struct layer *layer = layers_find(&model->run->layers, block->layer);
        bool is_embedding = false;
        for (const struct block *weight = model->blocks;
             layer && weight < model->blocks + completion->first; weight++)
            is_embedding |= is_weight(weight) && uses_weight(layer, weight) &&
                            weight->requested_bytes == like.requested_bytes;
        if (is_embedding && block->role == ROLE_ACTIVATION) {
            like.site = block->site;
            like.layer = scoring_layer(&model->run->layers, &like);
            add_block(completion, like, ROLE_ACTIVATION, PHASE_FORWARD,
                      block->requested_bytes / like.columns * rows_of(&like));
            return;
        }
    }
}

static uint64_t bytes_of(const struct step_model *model, enum role role, uint64_t tick) {
    uint64_t bytes = 0;
    FOR_EACH (block, model->blocks)
        bytes += block->role == role && is_alive_at(block, tick) ? block->requested_bytes : 0;
    return bytes;
}

// Gives each trained parameter `each` blocks of a role, from the last parameter, but for those
// that there are already. Returns the first that it adds.
static size_t add_for_parameters(struct completion *completion, enum role role, enum phase phase,
                                 int each) {
    struct step_model *model = completion->model;
    size_t first = arrlenu(model->blocks);
    uint64_t there = bytes_of(model, role, completion->now);
    for (size_t i = model->recorded; i-- > 0;) {
        struct block weight = model->blocks[i];
        for (int copy = 0; copy < each && is_trained(model, &weight); copy++) {
            uint64_t covered = MIN(there, weight.requested_bytes);
            there -= covered;
            if (covered < weight.requested_bytes)
                add_block(completion, weight, role, phase, weight.requested_bytes - covered);
        }
    }
    return first;
}

// The loss keeps its own copy of the logits. Trainer keeps no other, and nor does a loop that has
// no variable for them.
static bool is_kept_after_loss(const struct step_model *model, const struct block *block) {
    const struct summary *run = model->run;
    return run->stacks[run->sites[block->site].key.stack].in_loss ||
           (library_of(run->trace) != LIBRARY_TRAINER &&
            !(block->holder && strcmp(run->trace->strings[run->holders[block->holder - 1].scope],
                                      "cross_entropy()") == 0));
}

// It starts with gradients as large as the last activations. Then activations go, from the last,
// as evenly as the weights' gradients come.
static void finish_backward(struct completion *completion) {
    struct step_model *model = completion->model;
    struct pass *pass = &arrlast(model->passes);
    uint64_t logits = logits_bytes(model, pass);
    struct block last = arrlast(model->blocks);
    if (!pass->backward) {
        uint64_t wide = logits * 4 / (weight_element_bytes(model) ?: 4);
        bool has_softmax = false;
        for (size_t i = completion->first; i < arrlenu(model->blocks); i++)
            has_softmax |=
                model->run->stacks[model->run->sites[model->blocks[i].site].key.stack].in_loss &&
                is_like_logits(&model->blocks[i], logits);
        if (logits && !has_softmax && !model->run->stacks[model->run->failures.last.stack].in_loss)
            add_block(completion, last, ROLE_ACTIVATION, PHASE_SCRIPT, wide);
        for (size_t i = completion->first; i + 1 < arrlenu(model->blocks); i++)
            if (is_like_logits(&model->blocks[i], logits) &&
                !is_kept_after_loss(model, &model->blocks[i]))
                end_block(completion, &model->blocks[i]);
        pass->backward = completion->now + TICK_SCALE;
        for (int i = 0; i < LOGITS_IN_BACKWARD; i++)
            add_block(completion, last, ROLE_ACTIVATION, PHASE_BACKWARD, wide);
    }
    size_t end = arrlenu(model->blocks);
    uint64_t start = completion->now + TICK_SCALE;
    size_t gradients = add_for_parameters(completion, ROLE_GRADIENT, PHASE_BACKWARD, 1);
    uint64_t length = TICK_SCALE * (arrlenu(model->blocks) - completion->first);
    for (size_t i = gradients; i < arrlenu(model->blocks); i++)
        model->blocks[i].born_tick =
            start + TICK_SCALE +
            (i + 1 - gradients) * length / (arrlenu(model->blocks) - gradients);
    for (size_t i = completion->first; i < end; i++) {
        struct block *block = &model->blocks[i];
        if (block->role == ROLE_ACTIVATION && block->died_tick == NEVER)
            block->last_use_tick = block->died_tick =
                start + (block->phase == PHASE_BACKWARD
                             ? 0
                             : (end - i) * length / (end - completion->first));
    }
    // Each layer has the gradient of its largest activation for a while.
    uint64_t largest = 0;
    for (size_t i = completion->first; i < end; i++)
        if (model->blocks[i].role == ROLE_ACTIVATION && model->blocks[i].phase == PHASE_FORWARD &&
            !is_like_logits(&model->blocks[i], logits))
            largest = MAX(largest, model->blocks[i].requested_bytes);
    completion->now = start;
    add_block(completion, last, ROLE_ACTIVATION, PHASE_BACKWARD, largest)->died_tick =
        start + length;
    completion->now = start + length + TICK_SCALE;
}

// The second step is the first again, beside the optimizer's state.
static void finish_update(struct completion *completion, struct optimizer_facts optimizer) {
    struct step_model *model = completion->model;
    struct pass pass = arrlast(model->passes);
    size_t end = completion->first;
    while (end < arrlenu(model->blocks) && model->blocks[end].phase != PHASE_OPTIMIZER)
        end++;
    uint64_t until = end < arrlenu(model->blocks) ? model->blocks[end].born_tick : completion->now;
    for (size_t i = end; i < arrlenu(model->blocks); i++)
        if (model->blocks[i].role == ROLE_TEMPORARY)
            end_block(completion, &model->blocks[i]);
    add_for_parameters(completion, ROLE_OPTIMIZER_STATE, PHASE_OPTIMIZER, optimizer.states);
    add_for_parameters(completion, ROLE_TEMPORARY, PHASE_OPTIMIZER, optimizer.has_foreach);
    for (size_t i = model->passes->first; i < arrlenu(model->blocks); i++)
        if (model->blocks[i].role == ROLE_TEMPORARY || model->blocks[i].role == ROLE_GRADIENT ||
            model->blocks[i].role == ROLE_ACTIVATION)
            end_block(completion, &model->blocks[i]);
    uint64_t shift = completion->now + TICK_SCALE - pass.start;
    size_t first = repeat(completion, completion->first, end, pass.start, until);
    arrput(model->passes,
           ((struct pass){pass.start + shift, pass.backward + shift, first, pass.key}));
}

static uint64_t least_need(const struct step_model *model, struct optimizer_facts optimizer,
                           bool trains) {
    uint64_t reached = 0;
    uint64_t lasting = 0;
    FOR_EACH (block, model->blocks) {
        if (!is_alive_at(block, model->moment))
            continue;
        reached += block->bytes;
        lasting += is_weight(block) ? block->bytes : 0;
        lasting += trains && optimizer.is_known && is_trained(model, block)
                       ? block->requested_bytes * (uint64_t)(1 + optimizer.states)
                       : 0;
    }
    return MAX(reached, lasting);
}

static bool has_updated(const struct step_model *model, const struct pass *pass) {
    FOR_EACH (block, model->blocks)
        if (block->phase == PHASE_OPTIMIZER && block->born_tick < pass->start)
            return true;
    return model->run->loops->source == STEPS_OPTIMIZER;
}

uint64_t step_model_complete(struct step_model *model) {
    struct optimizer_facts optimizer = optimizer_facts_of(model->run);
    if (!model->passes || arrlast(model->blocks).phase == PHASE_LOADING)
        return least_need(model, optimizer, false);
    const struct pass *pass = &arrlast(model->passes);
    const struct pass *earlier = NULL;
    bool has_trained = step_model_has_trained(model, pass);
    bool trains_elsewhere = false;
    for (const struct pass *each = model->passes; each < pass; each++) {
        earlier = each->key == pass->key && (each->backward || !has_trained) ? each : earlier;
        trains_elsewhere |= each->backward && each->key != pass->key;
    }
    const struct layer *root = layers_root(&model->run->layers, model->blocks[pass->first].layer);
    bool trains = pass->backward || (earlier ? earlier->backward
                                             : optimizer.is_known && !trains_elsewhere &&
                                                   !(root && root->is_evaluating));
    uint64_t least = least_need(model, optimizer, trains);
    enum phase phase = arrlast(model->blocks).phase;
    struct completion completion = {model, model->moment, pass->first};
    model->is_first_update = trains && !has_updated(model, pass);
    if (earlier) {
        follow_earlier_pass(&completion, earlier);
    } else {
        if (phase == PHASE_FORWARD && !pass->backward) {
            finish_other_layers(&completion, finish_list(&completion), trains);
            add_logits(&completion);
        }
        if (trains && phase != PHASE_OPTIMIZER)
            finish_backward(&completion);
    }
    if (model->is_first_update && optimizer.is_known)
        finish_update(&completion, optimizer);
    return least;
}
