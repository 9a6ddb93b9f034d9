#include "analyzer/predict/stages.h"

#include "analyzer/base/containers.h"
#include "analyzer/report/attribution.h"

// A list of layers can be cut anywhere. Any other layer has its own forward(), with who knows what
// passing between its parts, so it is opened only if it is most of the model, or a large part of it
// that is mostly lists.
#define WRAPPER_SHARE 0.9
#define LARGE_SHARE 0.25
// A layer's output is the last block that it leaves alive, but for far smaller ones, such as a
// norm's statistics.
#define LAST_BLOCKS 12
#define FAR_SMALLER 64

struct node {
    uint64_t key;
    double bytes;
    double in_lists;
    const struct layer **children;
    uint32_t stage; // plus 1: its own, or for an opened layer the first inside it
    bool is_stage;
};

struct tree {
    const struct layers *layers;
    struct node *nodes; // an stb_ds map
};

static struct node *node_of(struct tree *tree, uint64_t key) {
    return tree->nodes ? hmgetp_null(tree->nodes, key) : NULL;
}

static const struct layer *parent_of(const struct tree *tree, const struct layer *layer) {
    return layers_find(tree->layers, layer->parent);
}

// The step of the peak, and one to each side.
static void take_blocks(const struct block *history, const struct loop *loop,
                        struct stages *stages) {
    struct schedule schedule = schedule_of(history);
    uint64_t level = 0;
    uint64_t peak = 0;
    uint64_t peak_tick = 0;
    FOR_EACH (move, schedule.moves) {
        level += (move->is_free ? -1 : 1) * history[move->block].requested_bytes;
        peak_tick = level > peak ? move->tick : peak_tick;
        peak = MAX(peak, level);
    }
    arrfree(schedule.moves);
    uint64_t steps = loop_has_steps(loop) ? loop->steps : 0;
    uint64_t step = steps ? loop_step_at(loop, peak_tick) : 0;
    uint64_t from = step >= 2 ? start_of_step(loop->starts, step - 1).tick : 0;
    uint64_t to = step + 2 <= steps ? start_of_step(loop->starts, step + 2).tick : UINT64_MAX;
    struct block *blocks = NULL;
    FOR_EACH (block, history) {
        if (block->died_tick > from && block->born_tick <= to) {
            arrput(blocks, *block);
            arrlast(blocks).device = 0;
        }
    }
    stages->blocks = blocks;
    stages->first_tick = from;
}

static int as_declared(const void *a, const void *b) {
    return ORDER((*(const struct layer *const *)a)->order,
                 (*(const struct layer *const *)b)->order);
}

// Returns the root that has the most.
static const struct layer *grow_tree(struct tree *tree, const struct block *blocks) {
    const struct layer *all = tree->layers->all;
    for (ptrdiff_t i = 0; i < hmlen(all); i++)
        hmputs(tree->nodes, (struct node){.key = all[i].key});
    FOR_EACH (block, blocks) {
        const struct layer *layer = layers_find(tree->layers, block->layer);
        bool is_in_list = false;
        for (int depth = 0; layer && depth < MAX_LAYER_DEPTH;
             depth++, layer = parent_of(tree, layer)) {
            is_in_list |= layer->is_list;
            node_of(tree, layer->key)->bytes += (double)block->bytes;
            node_of(tree, layer->key)->in_lists += is_in_list ? (double)block->bytes : 0;
        }
    }
    const struct layer *root = NULL;
    for (const struct layer *layer = all; layer && layer < all + hmlen(all); layer++) {
        struct node *parent = node_of(tree, layer->parent);
        if (parent)
            arrput(parent->children, layer);
        else if (node_of(tree, layer->key)->bytes > (root ? node_of(tree, root->key)->bytes : 0))
            root = layer;
    }
    for (ptrdiff_t i = 0; i < hmlen(tree->nodes); i++)
        SORT(tree->nodes[i].children, as_declared);
    return root;
}

static void list_stages(struct tree *tree, struct stages *stages) {
    double all_bytes = node_of(tree, stages->root->key)->bytes;
    const struct layer **waiting = NULL;
    arrput(waiting, stages->root);
    while (arrlen(waiting)) {
        const struct layer *layer = arrpop(waiting);
        struct node *node = node_of(tree, layer->key);
        bool is_large = node->bytes > LARGE_SHARE * all_bytes && node->in_lists * 2 > node->bytes;
        node->stage = (uint32_t)arrlenu(stages->all) + 1;
        node->is_stage = !node->children ||
                         !(layer->is_list || is_large || node->bytes > WRAPPER_SHARE * all_bytes);
        if (node->is_stage)
            arrput(stages->all, (struct stage){.layer = layer});
        for (ptrdiff_t i = arrlen(node->children); !node->is_stage && i-- > 0;)
            arrput(waiting, node->children[i]);
    }
    arrfree(waiting);
}

// The stage that has this layer, or the opened layer itself; NULL outside the model.
static struct node *home_of(struct tree *tree, uint64_t key) {
    const struct layer *layer = layers_find(tree->layers, key);
    for (int depth = 0; layer && depth < MAX_LAYER_DEPTH; depth++, layer = parent_of(tree, layer))
        if (node_of(tree, layer->key)->stage)
            return node_of(tree, layer->key);
    return NULL;
}

static bool is_of_forward(const struct block *block) {
    return block->phase == PHASE_FORWARD &&
           (block->role == ROLE_ACTIVATION || block->role == ROLE_TEMPORARY);
}

static int as_run(const void *left, const void *right) {
    const struct stage *a = left;
    const struct stage *b = right;
    return ORDER(a->first_tick, b->first_tick) ?: ORDER(a->declared, b->declared);
}

// By their first blocks. A stage that makes no block stays after its elder sibling.
static void order_stages(struct tree *tree, struct stages *stages) {
    FOR_EACH (block, stages->blocks) {
        struct node *home = is_of_forward(block) ? home_of(tree, block->layer) : NULL;
        if (home && home->is_stage && block->born_tick > stages->first_tick &&
            !stages->all[home->stage - 1].first_tick)
            stages->all[home->stage - 1].first_tick = block->born_tick;
    }
    size_t count = arrlenu(stages->all);
    for (uint32_t i = 0; i < count; i++) {
        stages->all[i].first_tick = stages->all[i].first_tick
                                        ?: i ? stages->all[i - 1].first_tick
                                             : 0;
        stages->all[i].declared = i;
    }
    SORT(stages->all, as_run);
    AUTO_FREE uint32_t *places = zeroed_array(count, sizeof *places);
    for (uint32_t i = 0; i < count; i++)
        places[stages->all[i].declared] = i;
    for (ptrdiff_t i = 0; i < hmlen(tree->nodes); i++)
        if (tree->nodes[i].stage)
            tree->nodes[i].stage = places[tree->nodes[i].stage - 1] + 1;
}

static void note_output(struct stages *stages, uint32_t stage, uint64_t since_tick,
                        const struct block *next) {
    const struct block *block = next;
    uint64_t bytes = 0;
    for (int seen = 0; seen < LAST_BLOCKS && block-- > stages->blocks; seen++)
        if (block->died_tick > next->born_tick && block->role == ROLE_ACTIVATION &&
            block->born_tick >= since_tick && block->requested_bytes > FAR_SMALLER * bytes)
            bytes = block->requested_bytes;
    stages->all[stage].output_bytes = MAX(stages->all[stage].output_bytes, bytes);
}

// What no stage made goes with the one that ran last: the loss with the last, the input with the
// first.
static void assign_forward(struct tree *tree, struct stages *stages) {
    bool has_backward = false;
    FOR_EACH (block, stages->blocks)
        has_backward |= block->phase == PHASE_BACKWARD;
    uint32_t running = 0;
    uint64_t running_since = 0;
    FOR_EACH (block, stages->blocks) {
        struct node *home = home_of(tree, block->layer);
        bool is_passing = block->role == ROLE_ACTIVATION || block->role == ROLE_TEMPORARY;
        if (is_of_forward(block) && home && home->is_stage && home->stage - 1 != running) {
            if (home->stage - 1 > running)
                note_output(stages, running, running_since, block);
            running_since = block->born_tick;
            running = home->stage - 1;
        }
        running = block->phase == PHASE_BACKWARD ? 0 : running;
        uint32_t stage = home && !is_of_forward(block) ? home->stage - 1 : is_passing ? running : 0;
        if (block->role == ROLE_WORKSPACE)
            stage = STAGE_EVERY;
        else if (!has_backward && is_passing && block->phase == PHASE_SCRIPT)
            stage = STAGE_BOTH_ENDS;
        if (!home && (block->role == ROLE_PARAMETER || block->role == ROLE_FROZEN))
            stages->stray_bytes += block->bytes;
        stages->stage_of_block[block - stages->blocks] = stage;
    }
}

// A temporary of the backward pass serves the stage that next gets a gradient, or frees a block.
static void assign_backward(struct stages *stages) {
    struct schedule schedule = schedule_of(stages->blocks);
    uint32_t next = 0;
    for (ptrdiff_t i = arrlen(schedule.moves); i-- > 0;) {
        struct move move = schedule.moves[i];
        const struct block *block = &stages->blocks[move.block];
        uint32_t *stage = &stages->stage_of_block[move.block];
        if (*stage >= STAGE_BOTH_ENDS)
            continue;
        if (move.is_free ? block->role == ROLE_ACTIVATION : block->role == ROLE_GRADIENT)
            next = *stage;
        else if (!move.is_free && block->phase == PHASE_BACKWARD)
            *stage = next;
    }
    arrfree(schedule.moves);
}

static void add_ties(struct tree *tree, struct stages *stages) {
    double weights = 0;
    double state = 0;
    FOR_EACH (block, stages->blocks) {
        weights += block->role == ROLE_PARAMETER ? (double)block->bytes : 0;
        state += block->role == ROLE_OPTIMIZER_STATE ? (double)block->bytes : 0;
    }
    // The weight and its gradient; and the state, with a temporary as the optimizer steps.
    double copies = 2 + (state > 0 ? state / MAX(weights, 1) + 1 : 0);
    for (ptrdiff_t i = 0; i < hmlen(tree->layers->all); i++) {
        const struct layer *layer = &tree->layers->all[i];
        const struct node *user = layer->tied_bytes ? home_of(tree, layer->key) : NULL;
        const struct node *owner = home_of(tree, layer->tied_to);
        if (user && owner) {
            stages->all[user->stage - 1].tied_stage = owner->stage - 1;
            stages->all[user->stage - 1].tied_bytes +=
                (uint64_t)(copies * (double)layer->tied_bytes);
        }
    }
}

struct stages stages_of(const struct summary *run, const struct block *history) {
    struct stages stages = {0};
    take_blocks(history, run->loops, &stages);
    attribute_to_parameters(stages.blocks);
    struct tree tree = {.layers = &run->layers};
    if ((stages.root = grow_tree(&tree, stages.blocks)))
        list_stages(&tree, &stages);
    if (stages.all && stages.blocks) {
        stages.stage_of_block = zeroed_array(arrlenu(stages.blocks), sizeof(uint32_t));
        order_stages(&tree, &stages);
        assign_forward(&tree, &stages);
        assign_backward(&stages);
        add_ties(&tree, &stages);
    }
    for (ptrdiff_t i = 0; i < hmlen(tree.nodes); i++)
        arrfree(tree.nodes[i].children);
    hmfree(tree.nodes);
    return stages;
}

void stages_deinit(struct stages *stages) {
    arrfree(stages->all);
    arrfree(stages->blocks);
    free(stages->stage_of_block);
}
