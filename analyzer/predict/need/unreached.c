#include "analyzer/predict/need/unreached.h"

#include <math.h>

#include "analyzer/predict/need/anatomy.h"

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

// Of the model that died, but for its embeddings and the layer that makes its logits.
static struct matrix *matrices_of(const struct step_model *model, size_t first,
                                  const struct layer *finished_list) {
    const struct layers *layers = &model->run->layers;
    const struct layer *root = layers_root(layers, model->blocks[model->recorded].layer);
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

// Each adds as much as the average one that was reached. But a network that doubles its channels
// halves its height and width, so after a matrix four times as large each adds half as much.
struct block *unreached_activations(const struct step_model *model, size_t first, uint64_t now,
                                    const struct layer *finished_list) {
    struct matrix *matrices = matrices_of(model, first, finished_list);
    double reached = 0;
    double largest_reached = 0;
    bool has_graph = false;
    FOR_EACH (matrix, matrices) {
        reached += matrix->is_reached;
        largest_reached = fmax(largest_reached, matrix->is_reached ? (double)matrix->bytes : 0);
        has_graph |= matrix->is_reached && matrix->is_trained;
    }
    double kept = 0;
    for (const struct block *block = model->blocks + first; block <= &arrlast(model->blocks);
         block++)
        if (block->role == ROLE_ACTIVATION && is_alive_at(block, now))
            kept += (double)block->requested_bytes;
    struct block *rest = NULL;
    struct block like = model->blocks[model->recorded];
    double largest = largest_reached;
    FOR_EACH (matrix, matrices) {
        if (matrix->is_reached || !has_graph)
            continue;
        largest = fmax(largest, (double)matrix->bytes);
        like.layer = matrix->layer->key;
        like.requested_bytes = (uint64_t)(kept / reached * sqrt(largest_reached / largest));
        arrput(rest, like);
    }
    arrfree(matrices);
    return rest;
}
