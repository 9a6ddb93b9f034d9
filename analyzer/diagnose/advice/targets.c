#include "analyzer/diagnose/advice/targets.h"

#include "analyzer/predict/need/step_model.h"

struct tally {
    const struct evidence *evidence;
    struct targets targets;
    int64_t vocabulary; // the rows of the largest embedding; or 0
    bool has_gathered;
};

static int64_t vocabulary_of(const struct live_tensors *live) {
    int64_t most = 0;
    FOR_EACH (block, live->blocks) {
        const struct layer *layer =
            is_weight(block) ? layers_find(&live->run->layers, block->layer) : NULL;
        struct shape shape =
            layer && layer->is_embedding ? shape_of(live->run, block) : (struct shape){0};
        if (shape.dimensions == 2 && shape.sizes[0] > shape.sizes[1])
            most = MAX(most, shape.sizes[0]);
    }
    return most;
}

static void add(struct tally *tally, const struct block *block, const struct stack_info *stack) {
    const struct live_tensors *live = &tally->evidence->live;
    const struct layers *layers = &live->run->layers;
    struct shape shape = shape_of(live->run, block);
    bool is_float32 = strcmp(shape.dtype, "float32") == 0;
    bool is_float = is_float32 || ends_with(shape.dtype, "float16");
    bool of_pass = is_of_pass(live, block);
    bool is_repeated = of_pass && layers_repeated(layers, block->layer);
    const struct layer *root = is_weight(block) ? layers_root(layers, block->layer) : NULL;
    tally->has_gathered |= stack->gathers_outputs;
    const bool is[TARGET_LIMIT] = {
        [TARGET_PASS] = of_pass,
        [TARGET_PASS_FLOAT32] = of_pass && is_float32,
        [TARGET_REPEATED_LAYERS] =
            is_repeated && !stack->in_checkpoint && block->phase == PHASE_FORWARD,
        [TARGET_LOGITS] = of_pass && !is_repeated && shape.dimensions > 1 &&
                          shape.sizes[shape.dimensions - 1] == tally->vocabulary,
        [TARGET_DECODER] = of_pass && stack->in_decoder,
        [TARGET_AFTER_GATHER] = of_pass && tally->has_gathered &&
                                (stack->gathers_outputs || block->phase != PHASE_FORWARD),
        [TARGET_CONVERTED_WEIGHTS] = is_converted_weight(live, block),
        [TARGET_UPDATE] = block->phase == PHASE_OPTIMIZER && block->role == ROLE_TEMPORARY,
        [TARGET_WEIGHTS] = is_weight(block),
        [TARGET_WEIGHTS_FLOAT32] = is_weight(block) && is_float32,
        [TARGET_FROZEN_FLOATS] =
            is_weight(block) && is_float && (block->role == ROLE_FROZEN || !live->run->optimizers),
        [TARGET_OTHER_MODELS] = root && live->call && root->key != live->call->key.model,
        [TARGET_GRADIENTS] = block->role == ROLE_GRADIENT,
        [TARGET_STATE] = block->role == ROLE_OPTIMIZER_STATE,
        [TARGET_STATE_FLOATS] = block->role == ROLE_OPTIMIZER_STATE && is_float,
        [TARGET_KV_CACHE] = stack->server_pool == SERVER_KV_CACHE,
    };
    for (enum target target = 0; target < TARGET_LIMIT; target++)
        tally->targets.bytes[target] += is[target] ? block->bytes : 0;
}

struct targets targets_of(const struct evidence *evidence) {
    const struct live_tensors *live = &evidence->live;
    const struct summary *run = evidence->run;
    struct tally tally = {evidence, .vocabulary = vocabulary_of(live)};
    FOR_EACH (block, live->blocks)
        add(&tally, block, stack_of_block(run, block));
    if (live->request.bytes)
        add(&tally, &live->request, &run->stacks[run->failures.last.stack]);
    return tally.targets;
}
