#include "analyzer/predict/need/edits.h"

#include "analyzer/predict/need/anatomy.h"
#include "analyzer/predict/need/unused.h"

// Batches of random lengths set small records all the time.
#define OUTLIER_FACTOR 1.5
// The share of the weights that adapters usually come to.
#define ADAPTER_SHARE 0.005

bool model_trains(const struct step_model *model) {
    const struct pass *pass = step_model_pass_at(model, model->moment);
    return pass && pass->backward;
}

bool is_outlier(const struct step_model *model) {
    uint64_t lasting = 0;
    uint64_t passing = 0;
    FOR_EACH (block, model->blocks)
        if (is_alive_at(block, model->moment))
            *(block->role == ROLE_ACTIVATION ? &passing : &lasting) += block->bytes;
    return arrlen(model->passes) > 2 && model->growth >= OUTLIER_FACTOR &&
           (double)passing >= OUTLIER_FACTOR * ((double)model->earlier_peak - (double)lasting);
}

static void end_after_use(struct block *block) {
    block->died_tick = MIN(block->died_tick, last_touch(block) + 1);
}

static void release_growth(const uint8_t *growth, struct block *blocks) {
    FOR_EACH (block, blocks) {
        if (growth[block->site] == SITE_SWELLS)
            resize_block(block, 0);
        else if (growth[block->site] == SITE_KEEPS_BLOCKS)
            end_after_use(block);
    }
}

static void release_unused(const struct step_model *model, struct block *blocks) {
    struct {
        uint32_t key;
    } *sites = NULL;
    struct use_horizon horizon = use_horizon_of(model);
    for (size_t i = 0; i < model->recorded; i++) {
        if (!is_unused(&horizon, &model->blocks[i]))
            continue;
        end_after_use(&blocks[i]);
        hmputs(sites, (typeof(*sites)){blocks[i].site});
    }
    // What one pass leaves to the next, every pass does.
    FOR_EACH (block, blocks) {
        const struct pass *pass =
            block->role == ROLE_ACTIVATION && sites && hmgeti(sites, block->site) >= 0
                ? step_model_pass_at(model, last_touch(block))
                : NULL;
        if (pass)
            block->died_tick = MIN(block->died_tick, step_model_pass_end(model, pass) - 1);
    }
    hmfree(sites);
}

static void drop_graphs(const struct step_model *model, struct block *blocks) {
    const struct pass *last = step_model_pass_at(model, model->moment);
    if (!last || !builds_unused_graph(model, last))
        return;
    FOR_EACH (block, blocks) {
        const struct pass *pass = step_model_pass_at(model, block->born_tick);
        if (pass && !pass->backward && block->role == ROLE_ACTIVATION &&
            block->phase == PHASE_FORWARD)
            end_after_use(block);
    }
}

static void leave_out_outlier(const struct step_model *model, struct block *blocks) {
    if (!is_outlier(model))
        return;
    uint64_t start = step_model_pass_at(model, model->moment)->start;
    FOR_EACH (block, blocks)
        if (block->role == ROLE_ACTIVATION && block->born_tick >= start)
            resize_block(block, 0);
}

static void scale_role(struct block *blocks, enum role role, double factor) {
    FOR_EACH (block, blocks)
        if (block->role == role)
            resize_block(block, factor);
}

static void chunk_loss(const struct step_model *model, struct block *blocks) {
    FOR_EACH (pass, model->passes) {
        uint64_t logits = logits_bytes(model, pass);
        uint64_t end = step_model_pass_end(model, pass);
        for (size_t i = pass->first;
             logits && i < arrlenu(model->blocks) && model->blocks[i].born_tick < end; i++)
            if (is_like_logits(&model->blocks[i], logits))
                resize_block(&blocks[i], 1.0 / LOSS_CHUNKS);
    }
}

static bool is_saved(const struct pass *pass, const struct block *block) {
    return block->role == ROLE_ACTIVATION && block->died_tick > pass->backward;
}

// The last block that a layer keeps, but for the small statistics of a final normalization.
static size_t output_of_layer(const struct pass *pass, size_t first, size_t end,
                              const struct block *blocks) {
    uint64_t count = 0;
    uint64_t bytes = 0;
    for (size_t i = first; i < end; i++) {
        count += is_saved(pass, &blocks[i]);
        bytes += is_saved(pass, &blocks[i]) ? blocks[i].requested_bytes : 0;
    }
    size_t output = first;
    for (size_t i = first; i < end; i++)
        if (is_saved(pass, &blocks[i]) && 16 * count * blocks[i].requested_bytes >= bytes)
            output = i;
    return output;
}

// Of the blocks that a layer keeps for the backward pass, all but its output, which is the next
// layer's input, go when it returns. They are made again just before the first of them is let go.
static void checkpoint_layer(const struct pass *pass, size_t first, size_t end,
                             struct block **blocks) {
    uint64_t returned = (*blocks)[end - 1].born_tick + 1;
    uint64_t needed = NEVER;
    size_t last = output_of_layer(pass, first, end, *blocks);
    for (size_t i = first; i < last; i++)
        if ((*blocks)[i].died_tick > pass->backward)
            needed = MIN(needed, (*blocks)[i].died_tick);
    for (size_t i = first; i < last && needed != NEVER; i++) {
        struct block again = (*blocks)[i];
        if (!is_saved(pass, &again))
            continue;
        (*blocks)[i].died_tick = returned;
        again.born_tick = needed - 1;
        arrput(*blocks, again);
    }
}

static void checkpoint_layers(const struct step_model *model, struct block **blocks) {
    FOR_EACH (pass, model->passes) {
        const struct layer *open = NULL;
        size_t first = pass->first;
        for (size_t i = first; pass->backward && i < arrlenu(model->blocks); i++) {
            const struct block *block = &model->blocks[i];
            const struct layer *layer =
                block->born_tick < pass->backward ? repeated_layer(model->run, block->layer) : NULL;
            if (layer != open && open)
                checkpoint_layer(pass, first, i, blocks);
            first = layer != open ? i : first;
            open = layer;
            if (block->born_tick >= pass->backward)
                break;
        }
    }
}

struct size_set {
    uint64_t key;
};

// Some blocks of a pass follow the weights and not the batch: a layer's 16-bit copy of its own, and
// a gradient on its way to being added to one that is there.
static struct size_set *sizes_of_weights(const struct step_model *model) {
    struct size_set *sizes = NULL;
    FOR_EACH (block, model->blocks) {
        if (!is_weight(block))
            continue;
        for (uint64_t half = 0; half < 2; half++) {
            hmputs(sizes,
                   (struct size_set){hash_with(block->layer, block->requested_bytes >> half)});
            hmputs(sizes, (struct size_set){block->requested_bytes >> half});
        }
    }
    FOR_EACH (block, model->blocks)
        if (sizes && block->role == ROLE_ACTIVATION && block->phase == PHASE_FORWARD &&
            hmgeti(sizes, hash_with(block->layer, block->requested_bytes)) < 0)
            (void)hmdel(sizes, block->requested_bytes);
    return sizes;
}

static bool follows_batch(const struct block *block, struct size_set *weights) {
    return block->role == ROLE_ACTIVATION &&
           (!weights || hmgeti(weights, block->requested_bytes) < 0);
}

static void divide_activations(const struct step_model *model, unsigned parts,
                               struct block *blocks) {
    struct size_set *weights = sizes_of_weights(model);
    FOR_EACH (block, blocks)
        if (follows_batch(block, weights))
            resize_block(block, 1.0 / parts);
    hmfree(weights);
}

// With accumulation the gradients are there all along, and each new one is added to its own.
static void divide_batch(const struct step_model *model, unsigned parts, struct block **blocks) {
    divide_activations(model, parts, *blocks);
    if (!model_trains(model))
        return;
    FOR_EACH (block, *blocks) {
        if (block->role == ROLE_GRADIENT) {
            block->died_tick = block->born_tick + 1;
            block->role = ROLE_ACTIVATION;
        }
    }
    for (size_t i = 0; i < model->recorded; i++) {
        struct block gradient = model->blocks[i];
        gradient.role = ROLE_GRADIENT;
        gradient.bytes = gradient.requested_bytes = (*blocks)[i].requested_bytes;
        if (is_trained(model, &model->blocks[i]))
            arrput(*blocks, gradient);
    }
}

static bool has_16_bit_kernels(const struct summary *run) {
    for (size_t name = 0; name < arrlenu(run->launches); name++)
        if (run->launches[name] && (strstr(run->trace->strings[name], "BFloat16") ||
                                    strstr(run->trace->strings[name], "4Half")))
            return true;
    return false;
}

// Autocast keeps the weights, a 16-bit copy of each, and a loss's tensors in 32 bits; and about
// half of those that have the first layer's size, which are sums and what is normalized.
static void use_16_bits(const struct step_model *model, struct block **blocks) {
    if (weight_element_bytes(model) != 4 || has_16_bit_kernels(model->run))
        return;
    const struct pass *pass = step_model_pass_at(model, model->moment);
    uint64_t logits = pass ? logits_bytes(model, pass) : 0;
    uint64_t residual = pass ? model->blocks[pass->first].requested_bytes : 0;
    bool trains = model_trains(model);
    for (size_t i = 0, count = arrlenu(*blocks); i < count; i++) {
        struct block *block = &(*blocks)[i];
        if (!trains ? is_weight(block) || block->role == ROLE_ACTIVATION
                    : block->role == ROLE_ACTIVATION && !is_like_logits(block, logits))
            resize_block(block, trains && block->requested_bytes == residual ? 0.75 : 0.5);
        for (const struct pass *each = model->passes;
             trains && is_weight(&(*blocks)[i]) && each <= &arrlast(model->passes); each++) {
            struct block copy = (*blocks)[i];
            copy.role = ROLE_OTHER;
            copy.born_tick = each->start;
            copy.died_tick = MAX(each->backward, each->start) + TICK_SCALE * TICK_SCALE;
            resize_block(&copy, 0.5);
            arrput(*blocks, copy);
        }
    }
}

static void scale_training_state(struct block *blocks, double factor) {
    scale_role(blocks, ROLE_GRADIENT, factor);
    scale_role(blocks, ROLE_OPTIMIZER_STATE, factor);
    scale_role(blocks, ROLE_TEMPORARY, factor);
}

void edit_apply(struct edit edit, const struct step_model *model, const uint8_t *growth,
                struct block **blocks) {
    struct optimizer_facts optimizer = optimizer_facts_of(model->run);
    switch (edit.kind) {
    case EDIT_RELEASE_GROWTH:
        release_growth(growth, *blocks);
        break;
    case EDIT_NO_GRAD:
        drop_graphs(model, *blocks);
        break;
    case EDIT_RELEASE:
        release_unused(model, *blocks);
        break;
    case EDIT_MAX_LENGTH:
        leave_out_outlier(model, *blocks);
        break;
    case EDIT_OPTIMIZER:
        scale_role(*blocks, ROLE_TEMPORARY, !optimizer.has_foreach);
        break;
    case EDIT_CHUNKED_LOSS:
        chunk_loss(model, *blocks);
        break;
    case EDIT_CHECKPOINTING:
        checkpoint_layers(model, blocks);
        break;
    case EDIT_BATCH:
        if (edit.parts <= (batch_size(model) ?: edit.parts))
            divide_batch(model, edit.parts, blocks);
        break;
    case EDIT_INPUT_SIZE:
        if (batch_size(model) == 1)
            divide_activations(model, edit.parts, *blocks);
        break;
    case EDIT_8_BIT_OPTIMIZER:
        if (optimizer.states >= 2) {
            scale_role(*blocks, ROLE_OPTIMIZER_STATE, 1.0 / (weight_element_bytes(model) ?: 4));
            scale_role(*blocks, ROLE_TEMPORARY, 0);
        }
        break;
    case EDIT_16_BIT:
        use_16_bits(model, blocks);
        break;
    case EDIT_LORA:
        scale_training_state(*blocks, ADAPTER_SHARE);
        break;
    case EDIT_SHARD:
        scale_training_state(*blocks, 1.0 / edit.parts);
        scale_role(*blocks, ROLE_PARAMETER, 1.0 / edit.parts);
        scale_role(*blocks, ROLE_FROZEN, 1.0 / edit.parts);
        break;
    default:
        break;
    }
}
