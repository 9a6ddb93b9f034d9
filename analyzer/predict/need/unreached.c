#include "analyzer/predict/need/unreached.h"

#include <math.h>

#include "analyzer/predict/need/anatomy.h"

// With no graph, the fullest layer of libraries' models held from 1 to 5 times as much as an early
// one in which they died.
#define WIDEST_LAYER_FACTOR 3

struct matrix {
    const struct layer *layer;
    uint64_t bytes;
    bool is_reached;
    bool is_trained;
};

static int in_model_order(const void *a, const void *b) {
    return ORDER(((const struct matrix *)a)->layer->order,
                 ((const struct matrix *)b)->layer->order);
}

// A function that is wrapped in a layer of its own is no model.
static const struct layer *model_that_died(const struct step_model *model, size_t first) {
    const struct layers *layers = &model->run->layers;
    for (size_t i = model->recorded + 1; i-- > first;) {
        const struct layer *layer = layers_find(layers, model->blocks[i].layer);
        if (layer && layer->parent)
            return layers_root(layers, layer->key);
    }
    return layers_root(layers, model->blocks[model->recorded].layer);
}

// Of the model that died, but for its embeddings and the layer that makes its logits.
static struct matrix *matrices_of(const struct step_model *model, size_t first,
                                  const struct layer *finished_list) {
    const struct layers *layers = &model->run->layers;
    const struct layer *root = model_that_died(model, first);
    const struct block *head = widest_weight(model);
    struct {
        uint64_t key;
    } *called = NULL;
    for (size_t i = first; i <= model->recorded; i++)
        hmputs(called, (typeof(*called)){model->blocks[i].layer});
    struct matrix *matrices = NULL;
    FOR_EACH (block, model->blocks) {
        const struct layer *layer = layers_find(layers, block->layer);
        if (!is_weight(block) || block->died_tick != NEVER || rows_of(block) == 1 ||
            block == head || !layer || layer->is_embedding ||
            layers_root(layers, layer->key) != root)
            continue;
        const struct layer *repeated = repeated_layer(model->run, layer->key);
        bool is_reached = hmgeti(called, layer->key) >= 0 ||
                          block->last_use_tick >= model->blocks[first].born_tick ||
                          (finished_list && repeated && repeated->parent == finished_list->key);
        if (is_reached || repeated || !finished_list)
            arrput(matrices, ((struct matrix){layer, block->requested_bytes, is_reached,
                                              is_trained(model, block)}));
    }
    hmfree(called);
    SORT(matrices, in_model_order);
    return matrices;
}

static struct block *live_activations(const struct step_model *model, size_t first, uint64_t now) {
    struct block *live = NULL;
    for (size_t i = first; i < arrlenu(model->blocks); i++)
        if (model->blocks[i].role == ROLE_ACTIVATION && is_alive_at(&model->blocks[i], now))
            arrput(live, model->blocks[i]);
    return live;
}

// Each adds as much as the average one that was reached. But a network that doubles its channels
// halves its height and width, so after a matrix four times as large each adds half as much.
static struct block *one_for_each_matrix(const struct matrix *matrices, const struct block *live) {
    double reached = 0;
    double largest_reached = 0;
    FOR_EACH (matrix, matrices) {
        reached += matrix->is_reached;
        largest_reached = fmax(largest_reached, matrix->is_reached ? (double)matrix->bytes : 0);
    }
    double kept = 0;
    FOR_EACH (block, live)
        kept += (double)block->requested_bytes;
    struct block *rest = NULL;
    double largest = largest_reached;
    FOR_EACH (matrix, matrices) {
        if (matrix->is_reached || !live)
            continue;
        largest = fmax(largest, (double)matrix->bytes);
        struct block block = arrlast(live);
        block.layer = matrix->layer->key;
        block.requested_bytes = (uint64_t)(kept / reached * sqrt(largest_reached / largest));
        arrput(rest, block);
    }
    return rest;
}

struct unreached unreached_activations(const struct step_model *model, size_t first, uint64_t now,
                                       const struct layer *finished_list, bool trains) {
    struct matrix *matrices = matrices_of(model, first, finished_list);
    struct block *live = live_activations(model, first, now);
    struct unreached rest = {0};
    ptrdiff_t reached = 0;
    FOR_EACH (matrix, matrices) {
        reached += matrix->is_reached;
        rest.are_saved |= matrix->is_reached && matrix->is_trained;
    }
    rest.are_saved &= trains && !model->run->stacks[model->run->failures.last.stack].in_checkpoint;
    if (rest.are_saved)
        rest.blocks = one_for_each_matrix(matrices, live);
    else if (!finished_list && 2 * reached < arrlen(matrices))
        for (int copy = 1; copy < WIDEST_LAYER_FACTOR; copy++)
            FOR_EACH (block, live)
                arrput(rest.blocks, *block);
    arrfree(live);
    arrfree(matrices);
    return rest;
}
