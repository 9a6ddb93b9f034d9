#include "tracer/python/scan/scan.h"

#include "tracer/core/recorder.h"
#include "tracer/python/scan/frameworks.h"
#include "tracer/python/scan/holders.h"
#include "tracer/python/scan/layers.h"
#include "tracer/python/scan/native_arrays.h"
#include "tracer/python/scan/peek.h"
#include "tracer/python/scan/scan_clock.h"
#include "tracer/python/scan/torch_objects.h"

// From the scan's start. Each stage gives what it has by then, and the job waits under 0.5 s.
#define WALK_DEADLINE_NS (260 * NS_PER_MS)
#define GARBAGE_DEADLINE_NS (320 * NS_PER_MS)
#define HOLDERS_DEADLINE_NS (360 * NS_PER_MS)
#define LAYERS_DEADLINE_NS (400 * NS_PER_MS)
// A walk that uses all of its own leaves room to name what it has found.
#define WALK_LIMIT_BYTES (32 * MIB)
#define SCAN_LIMIT_BYTES (44 * MIB)

static bool is_layer_or_optimizer(python_object *object) {
    return object_has_flag(object, TYPE_IS_MADE_AT_RUN_TIME) &&
           (is_instance(object, SCANNED_LAYER) || is_instance(object, SCANNED_OPTIMIZER));
}

static bool is_array(python_object *object) {
    return is_instance(object, SCANNED_TENSOR) || array_class_of(object);
}

// A tensor on the host counts if it has a graph, as loss.cpu() has.
static bool may_hold_device_memory(python_object *object) {
    if (object_has_flag(object, TYPE_IS_LIST | TYPE_IS_TUPLE | TYPE_IS_DICT) &&
        !object_has_flag(object, TYPE_IS_MADE_AT_RUN_TIME))
        return false;
    if (!is_instance(object, SCANNED_TENSOR))
        return array_class_of(object) || is_layer_or_optimizer(object);
    struct tensor tensor = tensor_read(tensor_inside(object));
    return tensor.data || tensor.node;
}

static int64_t search(struct scan_request request, uint64_t start_ns, struct heap_walk *walk,
                      root_list *roots, struct holder_search *holders) {
    scratch_set_limit(WALK_LIMIT_BYTES);
    roots_walk_variables(roots, walk);
    scratch_set_limit(SCAN_LIMIT_BYTES);
    if (!request.wants_holders)
        return 0;
    holder_search_run(holders);
    int64_t held_by_variables = (int64_t)holders->held_count;
    if (held_by_variables >= request.expected_blocks)
        return held_by_variables;
    if (!walk->is_cut_short) {
        scratch_set_limit(WALK_LIMIT_BYTES);
        roots_walk_modules(roots, walk);
        heap_walk_finish(walk, is_array);
        scratch_set_limit(SCAN_LIMIT_BYTES);
    }
    if (walk->is_cut_short)
        heap_walk_newest_garbage(walk, start_ns + GARBAGE_DEADLINE_NS, is_array);
    holder_search_run(holders);
    return held_by_variables;
}

static void give_up(void) {
    static bool has_warned;
    if (!has_warned)
        record_trouble("this system has no memory for a holder scan, or forbids process_vm_readv, "
                       "so layers and holders are not named");
    has_warned = true;
}

int64_t scan_run(struct scan_request request) {
    uint64_t start_ns = scan_clock();
    struct heap_walk walk = {.is_wanted = request.wants_holders ? may_hold_device_memory
                                                                : is_layer_or_optimizer,
                             .untracked_class = frameworks_class(SCANNED_PADDLE_ARRAY),
                             .deadline_ns = start_ns + WALK_DEADLINE_NS};
    root_list roots = {0};
    struct paths paths;
    struct found_blocks blocks = {0};
    struct holder_search holders = {
        .paths = &paths, .blocks = &blocks, .deadline_ns = start_ns + HOLDERS_DEADLINE_NS};
    int64_t held_by_variables = 0;
    scratch_set_limit(SCAN_LIMIT_BYTES);
    if (paths_init(&paths, &walk, &roots) && peek_begin()) {
        native_arrays_begin();
        held_by_variables = search(request, start_ns, &walk, &roots, &holders);
        record_event(&(struct event){.kind = EVENT_SCAN,
                                     .count = walk.is_cut_short || holders.is_cut_short ||
                                              blocks.is_cut_short});
        layers_record_with_blocks(&paths, &blocks, start_ns + LAYERS_DEADLINE_NS);
        holder_search_record_graphs(&holders);
    } else {
        give_up();
    }
    holder_search_deinit(&holders);
    found_blocks_deinit(&blocks);
    paths_deinit(&paths);
    scratch_release(&roots.array);
    heap_walk_deinit(&walk);
    torch_objects_release();
    peek_end();
    return held_by_variables;
}
