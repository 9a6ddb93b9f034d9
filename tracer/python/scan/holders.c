#include "tracer/python/scan/holders.h"

#include "tracer/python/scan/frameworks.h"
#include "tracer/python/scan/layers.h"
#include "tracer/python/scan/native_arrays.h"
#include "tracer/python/scan/scan_clock.h"
#include "tracer/python/scan/torch_objects.h"

#define GRAPH_WORDS " → autograd graph"
#define ITEMS_PER_CLOCK_READING 64

struct held_node {
    uint64_t node;
    uint32_t path;
};

void holder_search_deinit(struct holder_search *holders) {
    scratch_release(&holders->nodes.array);
    scratch_map_release(&holders->seen_nodes);
    scratch_release(&holders->node_counts.array);
}

static bool goes_on(struct holder_search *holders, size_t item) {
    if (item % ITEMS_PER_CLOCK_READING == 0)
        holders->is_cut_short |= scan_clock() > holders->deadline_ns;
    return !holders->is_cut_short;
}

// NULL if there is no such block, or no room for it.
static struct found_block *hold_block(struct holder_search *holders, uint64_t address,
                                      uint32_t path) {
    struct found_block *block = found_blocks_get(holders->blocks, address);
    if (block && !block->path) {
        block->path = path;
        holders->held_count++;
    }
    return block;
}

static void hold_node(struct holder_search *holders, uint64_t node, uint32_t path) {
    if (!scratch_map_get(&holders->seen_nodes, node))
        holders->is_cut_short |= !scratch_map_set(&holders->seen_nodes, node, 1) ||
                                 !ARRAY_ADD(&holders->nodes, (struct held_node){node, path});
}

static void hold_with_graph(struct holder_search *holders, struct tensor tensor, uint32_t path) {
    hold_block(holders, tensor.data, path);
    if (tensor.node)
        hold_node(holders, tensor.node,
                  paths_extend(holders->paths, path, GRAPH_WORDS, HOLD_GRAPH));
}

static void hold_tensor(struct holder_search *holders, python_object *object, uint32_t path) {
    struct tensor tensor = tensor_read(tensor_inside(object));
    hold_with_graph(holders, tensor, path);
    struct found_block *block = found_blocks_get(holders->blocks, tensor.data);
    if (block)
        block->seen_bytes += tensor_bytes(tensor_inside(object));
    if (!tensor.gradient)
        return;
    bool is_in_graph = holders->paths->all.items[path].hold & HOLD_GRAPH;
    struct tensor gradient = tensor_read(tensor.gradient);
    hold_with_graph(holders, gradient,
                    is_in_graph ? path
                                : paths_extend(holders->paths, path, ".grad",
                                               gradient.node ? HOLD_GRADIENT_GRAPH : 0));
}

static void hold_array(struct holder_search *holders, python_object *array, uint32_t path) {
    enum scanned_class kind = array_class_of(array);
    struct found_block *block = hold_block(
        holders,
        kind == SCANNED_CUPY_ARRAY ? cupy_array_data(array) : native_array_data(array, kind), path);
    if (block && !block->shape)
        block->shape = array_shape_record(array, kind);
}

static void on_earlier_node(void *context, uint64_t node) {
    struct holder_search *holders = context;
    hold_node(holders, node, holders->graph_path);
}

// Its own graph is not followed. The edges lead there too, and they cannot be stale bytes.
static void on_saved_tensor(void *context, uint64_t address) {
    struct holder_search *holders = context;
    struct tensor tensor = tensor_read(address);
    hold_block(holders, tensor.data, holders->graph_path);
    hold_block(holders, tensor_read(tensor.gradient).data, holders->graph_path);
}

static void on_attribute(void *context, const char *name, python_object *value) {
    (void)name;
    struct holder_search *holders = context;
    if (is_instance(value, SCANNED_TENSOR))
        hold_tensor(holders, value, holders->graph_path);
}

static void on_python_object(void *holders, python_object *object) {
    on_attribute(holders, "", object);
    if (!is_instance(object, SCANNED_FUNCTION_CONTEXT))
        return;
    object_visit_attributes(object, on_attribute, holders);
    python_object *attributes = object_dict(object);
    FOR_EACH_ITEM (name, value, attributes)
        on_attribute(holders, "", value);
}

static void count_node(struct holder_search *holders, uint32_t path) {
    if (path < holders->node_counts.count ||
        ARRAY_EXTEND(&holders->node_counts, path + 1 - holders->node_counts.count))
        holders->node_counts.items[path]++;
}

static void follow_graphs(struct holder_search *holders) {
    struct node_visitor visitor = {on_earlier_node, on_saved_tensor, on_python_object, holders};
    while (holders->visited_nodes < holders->nodes.count &&
           goes_on(holders, holders->visited_nodes)) {
        struct held_node next = holders->nodes.items[holders->visited_nodes++];
        holders->graph_path = next.path;
        count_node(holders, next.path);
        node_visit(next.node, &visitor);
    }
}

// An optimizer leads to a parameter in fewer steps, but its layer has its name.
static void hold_weights(struct holder_search *holders, python_object *layer, uint32_t path) {
    for (enum weight_table kind = 0; kind < WEIGHT_TABLE_LIMIT; kind++) {
        python_object *table = layer_weights(layer, kind);
        FOR_EACH_ITEM (name, weight, table)
            if (is_instance(weight, SCANNED_TENSOR))
                hold_tensor(holders, weight, paths_add_attribute(holders->paths, path, name));
    }
}

// `start` is how the paths begin: 0 for a variable, HOLD_GARBAGE or HOLD_NATIVE.
static void hold_found(struct holder_search *holders, uint32_t start, bool of_layers) {
    const struct heap_walk *walk = holders->paths->walk;
    for (size_t i = holders->found_before; i < walk->found.count && goes_on(holders, i); i++) {
        struct chain_link link = walk->links.items[walk->found.items[i]];
        uint32_t path = paths_of_link(holders->paths, walk->found.items[i]);
        if (!path || (holders->paths->all.items[path].hold & (HOLD_GARBAGE | HOLD_NATIVE)) != start)
            continue;
        if (of_layers && is_instance(link.object, SCANNED_LAYER))
            hold_weights(holders, link.object, path);
        // A tensor that a graph has saved has only native holders, and the graph's is the answer.
        if (of_layers || link.parent == WALK_NATIVE)
            continue;
        if (is_instance(link.object, SCANNED_TENSOR))
            hold_tensor(holders, link.object, path);
        else if (array_class_of(link.object))
            hold_array(holders, link.object, path);
    }
}

// backward(create_graph=True) gives a tensor a gradient whose graph leads back to the tensor. No
// collector can see that cycle, and no variable need be left.
static void hold_gradient_cycles(struct holder_search *holders) {
    const struct heap_walk *walk = holders->paths->walk;
    for (size_t i = holders->found_before; i < walk->found.count && goes_on(holders, i); i++) {
        struct chain_link link = walk->links.items[walk->found.items[i]];
        if (link.parent == WALK_NATIVE && is_instance(link.object, SCANNED_TENSOR) &&
            tensor_read(tensor_read(tensor_inside(link.object)).gradient).node)
            hold_tensor(holders, link.object,
                        paths_extend(holders->paths,
                                     paths_of_link(holders->paths, walk->found.items[i]), ".grad",
                                     HOLD_GRAPH | HOLD_GRADIENT_GRAPH));
    }
    follow_graphs(holders);
}

void holder_search_run(struct holder_search *holders) {
    static const uint32_t STARTS[] = {0, HOLD_GARBAGE, HOLD_NATIVE};
    for (size_t i = 0; i < COUNT_OF(STARTS); i++) {
        hold_found(holders, STARTS[i], true);
        hold_found(holders, STARTS[i], false);
        follow_graphs(holders);
    }
    hold_gradient_cycles(holders);
    holders->found_before = holders->paths->walk->found.count;
}

void holder_search_record_graphs(const struct holder_search *holders) {
    for (uint32_t path = 1; path < holders->node_counts.count; path++)
        if (holders->node_counts.items[path])
            record_with_path(&(struct event){.kind = EVENT_AUTOGRAD_GRAPH,
                                             .count = holders->node_counts.items[path]},
                             holders->paths, path);
}
