// The variables at which a holder's path starts: the job's own first, then its libraries'.
#pragma once

#include "tracer/python/scan/heap_walk.h"

// Each is a Python string, or NULL.
struct root {
    python_object *module;   // for a global of a module other than __main__, or a whole module
    python_object *name;     // NULL for a whole module
    python_object *function; // for a local
};

typedef ARRAY_OF(struct root) root_list;

// Walks from the job's globals and from the locals of every thread. Modules' namespaces are fenced
// off meanwhile, since every function leads to one, and each to all the others.
void roots_walk_variables(root_list *roots, struct heap_walk *walk);
void roots_walk_modules(root_list *roots, struct heap_walk *walk);
