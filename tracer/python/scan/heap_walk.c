#include "tracer/python/scan/heap_walk.h"

#include "tracer/python/scan/collector.h"
#include "tracer/python/scan/scan_clock.h"

#define FIRST_REFERENCES 1024
#define REFERENCES_PER_CLOCK_READING 2048
// A tracked object takes at least this much with its header, so each has a bit of its own.
#define BYTES_PER_BIT 32
#define REGION_BYTES MIB
// Nearly every object is a cache miss, so a walk prefetches this many ahead.
#define PREFETCHED 16
#define NEWEST_OBJECTS 50000

struct __attribute__((packed)) walk_node {
    python_object *object;
    int32_t parent; // a node, or what stands for one in a link
};

struct long_container {
    int32_t node;
    bool is_finished;
};

struct walk_region {
    uint64_t visited[REGION_BYTES / BYTES_PER_BIT / 64];
};

// References that wait their turn while their objects are prefetched.
struct prefetch_ring {
    struct walk_node items[PREFETCHED];
    size_t added;
    size_t taken;
};

// One object's references, as they are being followed.
struct traversal {
    struct heap_walk *walk;
    python_object *object;
    int32_t node;
    size_t count;
    size_t batch_start;
    struct prefetch_ring *ring;
};

void heap_walk_deinit(struct heap_walk *walk) {
    scratch_release(&walk->links.array);
    scratch_map_release(&walk->link_numbers);
    scratch_release(&walk->found.array);
    scratch_release(&walk->queue.array);
    scratch_release(&walk->long_containers.array);
    scratch_map_release(&walk->region_numbers);
    scratch_release(&walk->regions.array);
}

static bool require(struct heap_walk *walk, bool has_room) {
    walk->is_cut_short |= !has_room;
    return has_room;
}

static bool goes_on(struct heap_walk *walk) {
    if (++walk->references % REFERENCES_PER_CLOCK_READING == 0)
        walk->is_cut_short |= scan_clock() > walk->deadline_ns;
    return !walk->is_cut_short;
}

static bool enter_region(struct heap_walk *walk, uint64_t region) {
    uint32_t number = scratch_map_get(&walk->region_numbers, region);
    if (!number && !require(walk, ARRAY_EXTEND(&walk->regions, 1) &&
                                      scratch_map_set(&walk->region_numbers, region,
                                                      number = (uint32_t)walk->regions.count)))
        return false;
    walk->last_region = region;
    walk->last_region_number = number;
    return true;
}

static inline bool is_new(struct heap_walk *walk, const python_object *object, bool marks) {
    uint64_t region = (uintptr_t)object / REGION_BYTES + 1;
    if (region != walk->last_region && !enter_region(walk, region))
        return false;
    size_t bit = (uintptr_t)object % REGION_BYTES / BYTES_PER_BIT;
    uint64_t *word = &walk->regions.items[walk->last_region_number - 1].visited[bit / 64];
    bool was_visited = *word >> bit % 64 & 1;
    *word |= (uint64_t)marks << bit % 64;
    return !was_visited;
}

// Makes links from a node back to the first that has one. A chain with no room is dropped whole.
static void keep_chain(struct heap_walk *walk, int32_t node) {
    uint32_t first = (uint32_t)walk->links.count;
    int32_t end = node;
    for (; end >= 0; end = walk->queue.items[end].parent) {
        python_object *object = walk->queue.items[end].object;
        uint32_t known = scratch_map_get(&walk->link_numbers, (uintptr_t)object);
        if (known) {
            end = (int32_t)known - 1;
            walk->links.items[end].child_count++;
            break;
        }
        uint32_t next = (uint32_t)walk->links.count + 1;
        if (!require(walk, ARRAY_ADD(&walk->links, (struct chain_link){object, (int32_t)next,
                                                                       next > first + 1}) &&
                               scratch_map_set(&walk->link_numbers, (uintptr_t)object, next)))
            return;
    }
    if (walk->links.count > first) {
        walk->links.items[walk->links.count - 1].parent = end;
        require(walk, ARRAY_ADD(&walk->found, first));
    }
}

static void enqueue(struct heap_walk *walk, python_object *object, int32_t parent) {
    if (require(walk, ARRAY_ADD(&walk->queue, (struct walk_node){object, parent})) &&
        walk->is_wanted(object))
        keep_chain(walk, (int32_t)walk->queue.count - 1);
}

// The collector does not track a dict or a tuple that holds only such objects, either.
static bool is_untracked_holder(const struct heap_walk *walk, python_object *object) {
    return walk->untracked_class && ((const void *)type_of(object) == walk->untracked_class ||
                                     (object_has_flag(object, TYPE_IS_DICT | TYPE_IS_TUPLE) &&
                                      !object_has_flag(object, TYPE_IS_MADE_AT_RUN_TIME)));
}

// One with no references left is being destroyed by a thread that has let go of the GIL.
static inline bool can_enter(const struct heap_walk *walk, python_object *object) {
    return (object_is_tracked(object) || is_untracked_holder(walk, object)) &&
           object_reference_count(object);
}

static inline void reach(struct heap_walk *walk, python_object *object, int32_t parent) {
    if (can_enter(walk, object) && is_new(walk, object, true))
        enqueue(walk, object, parent);
}

// Through its class, any instance leads to libraries' caches, and from those to anything. A class
// that holds tensors is reached by its own name.
static inline bool is_followed(const struct traversal *from, const python_object *object) {
    return object != (const void *)type_of(from->object);
}

static inline void reach_oldest(struct heap_walk *walk, struct prefetch_ring *ring) {
    struct walk_node oldest = ring->items[ring->taken++ % PREFETCHED];
    reach(walk, oldest.object, oldest.parent);
}

static int follow_first(python_object *object, void *context) {
    struct traversal *from = context;
    struct prefetch_ring *ring = from->ring;
    if (is_followed(from, object)) {
        __builtin_prefetch(object);
        __builtin_prefetch((const char *)object - COLLECTOR_HEADER_BYTES);
        if (ring->added - ring->taken == PREFETCHED)
            reach_oldest(from->walk, ring);
        ring->items[ring->added++ % PREFETCHED] = (struct walk_node){object, from->node};
    }
    return ++from->count == FIRST_REFERENCES || !goes_on(from->walk);
}

static void traverse(python_object *object, reference_visitor *visit, void *context) {
    if (type_of(object)->traverse)
        type_of(object)->traverse(object, visit, context);
}

static void expand(struct heap_walk *walk) {
    struct prefetch_ring ring = {0};
    while ((walk->expanded < walk->queue.count || ring.taken < ring.added) && goes_on(walk)) {
        if (walk->expanded == walk->queue.count) {
            reach_oldest(walk, &ring);
            continue;
        }
        if (walk->expanded + PREFETCHED < walk->queue.count)
            __builtin_prefetch(walk->queue.items[walk->expanded + PREFETCHED].object);
        int32_t node = (int32_t)walk->expanded++;
        struct traversal from = {walk, walk->queue.items[node].object, node, .ring = &ring};
        traverse(from.object, follow_first, &from);
        if (from.count >= FIRST_REFERENCES)
            require(walk, ARRAY_ADD(&walk->long_containers, (struct long_container){node, false}));
    }
}

// Walks all that a batch of a container's items leads to. Their nodes can then be used again,
// unless one is a long container that has yet to be finished.
static void end_batch(struct traversal *from) {
    struct heap_walk *walk = from->walk;
    size_t waiting = walk->long_containers.count;
    expand(walk);
    if (waiting == walk->long_containers.count)
        walk->queue.count = walk->expanded = from->batch_start;
    from->batch_start = walk->queue.count;
}

static int follow_in_batches(python_object *object, void *context) {
    struct traversal *from = context;
    if (!object_has_flag(object, TYPE_IS_COLLECTED) &&
        (const void *)type_of(object) != from->walk->untracked_class &&
        ++from->count % FIRST_REFERENCES)
        return 0;
    if (is_followed(from, object))
        reach(from->walk, object, from->node);
    if (from->walk->queue.count - from->batch_start == FIRST_REFERENCES)
        end_batch(from);
    return !goes_on(from->walk);
}

static void finish_containers(struct heap_walk *walk, bool only_if_promising) {
    for (size_t i = 0; i < walk->long_containers.count && goes_on(walk); i++) {
        struct long_container *container = &walk->long_containers.items[i];
        struct traversal from = {walk, walk->queue.items[container->node].object, container->node,
                                 .batch_start = walk->queue.count};
        if (container->is_finished ||
            (only_if_promising && !scratch_map_get(&walk->link_numbers, (uintptr_t)from.object)))
            continue;
        container->is_finished = true;
        traverse(from.object, follow_in_batches, &from);
        end_batch(&from);
    }
}

void heap_walk_fence(struct heap_walk *walk, python_object *object) {
    is_new(walk, object, true);
}

void heap_walk_enter_fence(struct heap_walk *walk, python_object *object, uint32_t root) {
    if (object_is_tracked(object))
        enqueue(walk, object, WALK_FIRST_ROOT - (int32_t)root);
}

void heap_walk_add_root(struct heap_walk *walk, python_object *object, uint32_t root) {
    reach(walk, object, WALK_FIRST_ROOT - (int32_t)root);
}

void heap_walk_run(struct heap_walk *walk) {
    expand(walk);
    finish_containers(walk, true);
}

// Tracked objects that the walk has not reached.
struct remainder {
    struct heap_walk *walk;
    size_t left_to_read;               // of the collector's lists
    ARRAY_OF(python_object *) objects; // from the newest
    // By object, plus 1: its references that none of these objects accounts for.
    struct scratch_map tallies;
};

static int add_to_remainder(python_object *object, void *context) {
    struct remainder *rest = context;
    uint32_t count = MIN(object_reference_count(object), INT32_MAX);
    if (count && is_new(rest->walk, object, false))
        require(rest->walk, ARRAY_ADD(&rest->objects, object) &&
                                scratch_map_set(&rest->tallies, (uintptr_t)object, count + 1));
    return !--rest->left_to_read || !goes_on(rest->walk);
}

static int account_for(python_object *object, void *context) {
    struct remainder *rest = context;
    uint32_t tally = scratch_map_get(&rest->tallies, (uintptr_t)object);
    if (tally > 1)
        require(rest->walk, scratch_map_set(&rest->tallies, (uintptr_t)object, tally - 1));
    return !goes_on(rest->walk);
}

static void gather(struct remainder *rest) {
    if (goes_on(rest->walk))
        collector_visit_objects(add_to_remainder, rest);
    for (size_t i = 0; i < rest->objects.count && goes_on(rest->walk); i++)
        traverse(rest->objects.items[i], account_for, rest);
}

static bool is_held_from_outside(const struct remainder *rest, size_t index) {
    return scratch_map_get(&rest->tallies, (uintptr_t)rest->objects.items[index]) > 1;
}

// A chain through garbage says most if it starts at an instance of one of the job's classes.
static void walk_garbage(struct remainder *rest, bool (*is_poor_start)(python_object *object)) {
    for (int round = 0; round < 3; round++) {
        for (size_t i = rest->objects.count; i-- && goes_on(rest->walk);) {
            python_object *object = rest->objects.items[i];
            if (is_new(rest->walk, object, false) && (round == 2 || !is_poor_start(object)) &&
                (round || object_has_flag(object, TYPE_IS_MADE_AT_RUN_TIME))) {
                reach(rest->walk, object, WALK_GARBAGE);
                expand(rest->walk);
            }
        }
    }
}

// As the collector decides it: what has references from elsewhere is alive, and the rest is
// garbage.
void heap_walk_finish(struct heap_walk *walk, bool (*is_poor_start)(python_object *object)) {
    finish_containers(walk, false);
    struct remainder rest = {.walk = walk, .left_to_read = SIZE_MAX};
    gather(&rest);
    for (size_t i = rest.objects.count; i-- && goes_on(walk);)
        if (is_held_from_outside(&rest, i))
            reach(walk, rest.objects.items[i], WALK_NATIVE);
    scratch_map_release(&rest.tallies);
    expand(walk);
    finish_containers(walk, false);
    walk_garbage(&rest, is_poor_start);
    finish_containers(walk, false);
    scratch_release(&rest.objects.array);
}

static int fence_if_inside(python_object *object, void *context) {
    struct remainder *rest = context;
    if (scratch_map_get(&rest->tallies, (uintptr_t)object) && is_new(rest->walk, object, true))
        require(rest->walk, ARRAY_ADD(&rest->objects, object));
    return !goes_on(rest->walk);
}

static int fence_if_outside(python_object *object, void *context) {
    struct remainder *rest = context;
    if (can_enter(rest->walk, object) && !scratch_map_get(&rest->tallies, (uintptr_t)object))
        heap_walk_fence(rest->walk, object);
    return !goes_on(rest->walk);
}

// Leaves open only what is sure to be garbage: the objects to which nothing outside them leads.
static void fence_all_but_garbage(struct remainder *rest) {
    size_t count = rest->objects.count;
    for (size_t i = 0; i < count && goes_on(rest->walk); i++)
        if (is_held_from_outside(rest, i))
            fence_if_inside(rest->objects.items[i], rest);
    for (size_t i = count; i < rest->objects.count && goes_on(rest->walk); i++)
        traverse(rest->objects.items[i], fence_if_inside, rest);
    rest->objects.count = count;
    for (size_t i = 0; i < count && goes_on(rest->walk); i++)
        if (is_new(rest->walk, rest->objects.items[i], false))
            traverse(rest->objects.items[i], fence_if_outside, rest);
}

void heap_walk_newest_garbage(struct heap_walk *walk, uint64_t deadline_ns,
                              bool (*is_poor_start)(python_object *object)) {
    walk->is_cut_short = false;
    walk->deadline_ns = deadline_ns;
    walk->queue.count = walk->expanded = walk->long_containers.count = 0;
    struct remainder rest = {.walk = walk, .left_to_read = NEWEST_OBJECTS};
    gather(&rest);
    fence_all_but_garbage(&rest);
    scratch_map_release(&rest.tallies);
    walk_garbage(&rest, is_poor_start);
    finish_containers(walk, false);
    scratch_release(&rest.objects.array);
    walk->is_cut_short = true;
}
