// A breadth-first walk of Python's objects, by the references that its collector follows. It finds
// the shortest chain from a root to each wanted object, and keeps only those chains.
#pragma once

#include "tracer/python/scan/objects.h"
#include "tracer/python/scan/scratch.h"

// In place of a parent. Root number N is WALK_FIRST_ROOT - N.
enum {
    WALK_NATIVE = -1, // only something that the collector cannot see refers to it
    WALK_GARBAGE = -2,
    WALK_FIRST_ROOT = -3
};

// An object on the way to a wanted one.
struct chain_link {
    python_object *object;
    int32_t parent; // another link
    uint32_t child_count;
};

struct heap_walk {
    bool (*is_wanted)(python_object *object);
    python_object *untracked_class; // wanted, though the collector does not track it; or NULL
    uint64_t deadline_ns;
    bool is_cut_short; // by the deadline, or by the limit on memory

    ARRAY_OF(struct chain_link) links;
    struct scratch_map link_numbers; // by object: its link, plus 1
    ARRAY_OF(uint32_t) found;        // the links of the wanted objects, nearest first

    // The rest is the walk's own.
    ARRAY_OF(struct walk_node) queue;
    size_t expanded;
    ARRAY_OF(struct long_container) long_containers;
    struct scratch_map region_numbers;
    ARRAY_OF(struct walk_region) regions;
    uint64_t last_region;
    uint32_t last_region_number;
    uint32_t references;
};

void heap_walk_deinit(struct heap_walk *walk);

// An object that the walk then enters only through heap_walk_enter_fence.
void heap_walk_fence(struct heap_walk *walk, python_object *object);
void heap_walk_enter_fence(struct heap_walk *walk, python_object *object, uint32_t root);
void heap_walk_add_root(struct heap_walk *walk, python_object *object, uint32_t root);

// Walks from the roots added since the last call. Of a long container it reads the first thousand
// references, and the rest only if those lead to something wanted: so a dataset costs little.
void heap_walk_run(struct heap_walk *walk);

// Goes on through the rest of those containers, and then to the objects that no root leads to.
// `is_poor_start` says which objects should begin a chain through garbage only if nothing else can.
void heap_walk_finish(struct heap_walk *walk, bool (*is_poor_start)(python_object *object));

// For a walk that was cut short. Finds garbage among the newest objects, as a collection of the
// young generations would, so its time does not depend on the size of the heap.
void heap_walk_newest_garbage(struct heap_walk *walk, uint64_t deadline_ns,
                              bool (*is_poor_start)(python_object *object));
