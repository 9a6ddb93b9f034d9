#include "tracer/python/scan/layers.h"

#include <stdio.h>

#include "tracer/core/recorder.h"
#include "tracer/python/scan/frameworks.h"
#include "tracer/python/scan/scan_clock.h"
#include "tracer/python/scan/torch_objects.h"

#define NAME_BYTES 512

enum layer_mark {
    LAYER_HAS_PARENT = 1,
    LAYER_IS_RECORDED
};

struct waiting_layer {
    python_object *layer;
    python_object *parent;
    python_object *name;
};

struct layer_tree {
    struct found_blocks *blocks;
    uint64_t deadline_ns;
    struct scratch_map marks;
    ARRAY_OF(struct waiting_layer) waiting;
    ARRAY_OF(struct found_block) ties; // a weight, with a further layer that uses it
};

python_object *layer_weights(python_object *layer, enum weight_table kind) {
    return object_attribute(layer, kind == WEIGHT_TABLE_PARAMETERS ? "_parameters" : "_buffers");
}

static struct tensor tensor_of(python_object *object) {
    return is_instance(object, SCANNED_TENSOR) ? tensor_read(tensor_inside(object))
                                               : (struct tensor){0};
}

// A block keeps the first role that it is given.
static const struct found_block *give_role(struct found_blocks *blocks, uint64_t address,
                                           enum role role, uint64_t layer) {
    struct found_block *block = found_blocks_get(blocks, address);
    if (block && !block->role) {
        block->role = role;
        block->layer = layer;
    }
    return block;
}

static void add_weight(struct layer_tree *tree, python_object *layer, python_object *weight) {
    struct tensor tensor = tensor_of(weight);
    struct found_block *block = found_blocks_get(tree->blocks, tensor.data);
    if (!block)
        return;
    block->seen_bytes = tensor_bytes(tensor_inside(weight));
    if (block->role)
        ARRAY_ADD(&tree->ties, (struct found_block){.address = tensor.data, (uintptr_t)layer});
    give_role(tree->blocks, tensor.data,
              tensor_takes_gradient(weight) ? ROLE_PARAMETER : ROLE_FROZEN, (uintptr_t)layer);
    give_role(tree->blocks, tensor_read(tensor.gradient).data, ROLE_GRADIENT, (uintptr_t)layer);
}

// In reverse, so that they come off the end in the order of named_modules().
static void await_children(struct layer_tree *tree, python_object *layer) {
    size_t first = tree->waiting.count;
    python_object *children = object_attribute(layer, "_modules");
    FOR_EACH_ITEM (name, child, children)
        if (is_instance(child, SCANNED_LAYER))
            ARRAY_ADD(&tree->waiting, (struct waiting_layer){child, layer, name});
    for (size_t last = tree->waiting.count; first + 1 < last; first++, last--) {
        struct waiting_layer earlier = tree->waiting.items[first];
        tree->waiting.items[first] = tree->waiting.items[last - 1];
        tree->waiting.items[last - 1] = earlier;
    }
}

static bool is_false(const python_object *object) {
    return object_is_builtin(object, "bool") && !object_is_nonzero(object);
}

static bool is_true(const python_object *object) {
    return object_is_builtin(object, "bool") && object_is_nonzero(object);
}

static void add_layer(struct layer_tree *tree, python_object *layer, python_object *parent,
                      const char *name) {
    if (scratch_map_get(&tree->marks, (uintptr_t)layer) == LAYER_IS_RECORDED ||
        !scratch_map_set(&tree->marks, (uintptr_t)layer, LAYER_IS_RECORDED))
        return;
    record_event(&(struct event){
        .kind = EVENT_LAYER,
        .instance = (uintptr_t)layer,
        .source = (uintptr_t)parent,
        .name = record_string(name),
        .traits =
            (is_false(object_attribute(layer, "training")) ? TRAIT_EVALUATING : 0) |
            (is_true(object_attribute(layer, "gradient_checkpointing")) ? TRAIT_CHECKPOINTING : 0) |
            (is_instance(layer, SCANNED_EMBEDDING) ? TRAIT_EMBEDDING : 0),
        .count = is_instance(layer, SCANNED_SEQUENTIAL) || is_instance(layer, SCANNED_LAYER_LIST)});
    for (enum weight_table kind = 0; kind < WEIGHT_TABLE_LIMIT; kind++) {
        python_object *table = layer_weights(layer, kind);
        FOR_EACH_ITEM (key, weight, table)
            add_weight(tree, layer, weight);
    }
    await_children(tree, layer);
}

// A model goes by its variable's name, unless that says nothing.
static void add_model(struct layer_tree *tree, python_object *model, const char *path) {
    bool is_telling = strcmp(path, "self") != 0 && is_dotted_name(path);
    add_layer(tree, model, NULL, is_telling ? path : object_type_name(model));
    while (tree->waiting.count && scan_clock() < tree->deadline_ns) {
        struct waiting_layer next = tree->waiting.items[--tree->waiting.count];
        char name[NAME_BYTES];
        string_read(next.name, name, sizeof name);
        add_layer(tree, next.layer, next.parent, name);
    }
}

// Returns the group's settings.
static uint32_t add_parameter_group(struct layer_tree *tree, python_object *group) {
    python_object *parameters = dict_find(group, "params");
    for (size_t i = 0; list_item(parameters, i); i++) {
        struct found_block *block =
            found_blocks_get(tree->blocks, tensor_of(list_item(parameters, i)).data);
        if (block)
            block->traits |= TRAIT_OPTIMIZED;
    }
    return (object_is_nonzero(dict_find(group, "fused")) ? TRAIT_FUSED : 0) |
           (is_false(dict_find(group, "foreach")) ? TRAIT_NO_FOREACH : 0) |
           (object_is_nonzero(dict_find(group, "momentum")) ? TRAIT_MOMENTUM : 0) |
           (object_is_nonzero(dict_find(group, "amsgrad")) ? TRAIT_AMSGRAD : 0);
}

static void add_optimizer(struct layer_tree *tree, python_object *optimizer) {
    python_object *groups = object_attribute(optimizer, "param_groups");
    uint32_t traits = 0;
    for (size_t i = 0; list_item(groups, i); i++)
        traits |= add_parameter_group(tree, list_item(groups, i));
    if (list_item(groups, 0))
        record_event(&(struct event){.kind = EVENT_OPTIMIZER,
                                     .name = record_string(object_type_name(optimizer)),
                                     .traits = traits});
    python_object *states = object_attribute(optimizer, "state");
    FOR_EACH_ITEM (parameter, state, states) {
        const struct found_block *block =
            give_role(tree->blocks, tensor_of(parameter).data, ROLE_PARAMETER, 0);
        uint64_t layer = block ? block->layer : 0;
        FOR_EACH_ITEM (key, value, state)
            give_role(tree->blocks, tensor_of(value).data, ROLE_OPTIMIZER_STATE, layer);
    }
}

// Found object number `index` if it is of that class and there is time left, or else NULL.
static python_object *found_instance(const struct layer_tree *tree, const struct heap_walk *walk,
                                     size_t index, enum scanned_class kind) {
    python_object *object = walk->links.items[walk->found.items[index]].object;
    return is_instance(object, kind) && scan_clock() < tree->deadline_ns ? object : NULL;
}

void layers_record_with_blocks(struct paths *paths, struct found_blocks *blocks,
                               uint64_t deadline_ns) {
    const struct heap_walk *walk = paths->walk;
    struct layer_tree tree = {.blocks = blocks, .deadline_ns = deadline_ns};
    for (size_t i = 0; i < walk->found.count; i++) {
        python_object *children =
            object_attribute(found_instance(&tree, walk, i, SCANNED_LAYER), "_modules");
        FOR_EACH_ITEM (name, child, children)
            scratch_map_set(&tree.marks, (uintptr_t)child, LAYER_HAS_PARENT);
    }
    for (size_t i = 0; i < walk->found.count; i++) {
        python_object *layer = found_instance(&tree, walk, i, SCANNED_LAYER);
        if (layer && !scratch_map_get(&tree.marks, (uintptr_t)layer))
            add_model(&tree, layer, paths_text(paths, paths_of_link(paths, walk->found.items[i])));
    }
    for (size_t i = 0; i < walk->found.count; i++)
        add_optimizer(&tree, found_instance(&tree, walk, i, SCANNED_OPTIMIZER));
    found_blocks_record(blocks, paths);
    for (size_t i = 0; i < tree.ties.count; i++)
        record_event(&(struct event){.kind = EVENT_TENSOR,
                                     .address = tree.ties.items[i].address,
                                     .instance = tree.ties.items[i].layer});
    scratch_map_release(&tree.marks);
    scratch_release(&tree.waiting.array);
    scratch_release(&tree.ties.array);
}
