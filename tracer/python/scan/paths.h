// Puts a chain of references into words, such as `model[1]._forward_hooks[…] → closure → kept[…]`.
// Equal paths have the same number. 0 is the empty path, and is given when memory runs out.
#pragma once

#include "tracer/python/scan/roots.h"

struct path {
    uint32_t text;  // an offset into `characters`
    uint32_t scope; // another path, whose text is like "train()"; 0 for a global
    uint32_t hold;  // a set of enum hold
};

struct paths {
    const struct heap_walk *walk;
    const root_list *roots;
    ARRAY_OF(struct path) all;
    ARRAY_OF(char) characters;
    struct scratch_map numbers; // by a hash of the path
    ARRAY_OF(struct link_words) links;
};

// False if there is no memory.
bool paths_init(struct paths *paths, const struct heap_walk *walk, const root_list *roots);
void paths_deinit(struct paths *paths);

uint32_t paths_of_link(struct paths *paths, uint32_t link);
uint32_t paths_extend(struct paths *paths, uint32_t path, const char *words, uint32_t hold);
// With ".name", or "[3]" for a name that is a number.
uint32_t paths_add_attribute(struct paths *paths, uint32_t path, const python_object *name);

// It lasts until the next path is made.
static inline const char *paths_text(const struct paths *paths, uint32_t path) {
    return paths->characters.items + paths->all.items[path].text;
}

// Whether it is made of Python names and dots alone.
bool is_dotted_name(const char *text);
