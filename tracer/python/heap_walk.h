// A breadth-first walk of Python's objects, by the references that its collector follows. It holds
// the GIL throughout, runs none of the job's code, and changes nothing.
#pragma once

#include "tracer/python/api.h"

// All but the last are lists.
struct heap_walk_plan {
    python_object *fences;       // objects that are entered only as roots
    python_object *root_groups;  // lists of objects; each is walked to its end before the next
    python_object *wanted_types; // the first is the tensors'
    python_object *everything;   // gc.get_objects(), to go on to what no root leads to; or empty
    double seconds;
};

// In place of a parent.
enum {
    WALK_ROOT = -1,
    WALK_NATIVE = -2, // only something that the collector cannot see refers to it
    WALK_GARBAGE = -3
};

// A list of (object, its parent's index in this list): each wanted object, after those that lead
// to it. If the time or the room runs out, it has those found so far.
python_object *heap_walk(struct heap_walk_plan plan);
