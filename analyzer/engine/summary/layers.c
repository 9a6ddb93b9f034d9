#include "analyzer/engine/summary/layers.h"

#include "analyzer/base/containers.h"

void layers_deinit(struct layers *layers) {
    hmfree(layers->all);
}

void layers_add(struct layers *layers, const struct event *event) {
    struct layer layer = {.key = event->instance,
                          .parent = event->source,
                          .name = (uint32_t)event->name,
                          .order = layers->mentions++,
                          .is_list = event->count,
                          .has_checkpointing = event->traits & TRAIT_CHECKPOINTING,
                          .is_embedding = event->traits & TRAIT_EMBEDDING,
                          .is_operation = event->traits & TRAIT_OPERATION,
                          .is_evaluating = event->traits & TRAIT_EVALUATING};
    if (layer.key)
        hmputs(layers->all, layer);
}

void layers_tie(struct layers *layers, uint64_t user, uint64_t owner, uint64_t bytes) {
    struct layer *layer = (struct layer *)layers_find(layers, user);
    if (layer && bytes > layer->tied_bytes) {
        layer->tied_to = owner;
        layer->tied_bytes = bytes;
    }
}

const struct layer *layers_find(const struct layers *layers, uint64_t key) {
    struct layer *all = layers->all;
    return all ? hmgetp_null(all, key) : NULL;
}

const struct layer *layers_root(const struct layers *layers, uint64_t key) {
    const struct layer *layer = layers_find(layers, key);
    for (int depth = 0; layer && layers_find(layers, layer->parent) && depth < MAX_LAYER_DEPTH;
         depth++)
        layer = layers_find(layers, layer->parent);
    return layer;
}

const struct layer *layers_repeated(const struct layers *layers, uint64_t key) {
    const struct layer *found = NULL;
    const struct layer *layer = layers_find(layers, key);
    for (int depth = 0; layer && depth < MAX_LAYER_DEPTH; depth++) {
        const struct layer *parent = layers_find(layers, layer->parent);
        found = parent && parent->is_list ? layer : found;
        layer = parent;
    }
    return found;
}
