// The data in a pickle, held in a few flat arrays. Equal lists share their items, which is what
// makes a snapshot's stacks small.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A kind in the low bits, and an index or a small number above. 0 is None, or anything absent.
typedef uint32_t pickled;

enum pickled_kind {
    PICKLED_NONE,
    PICKLED_SMALL,
    PICKLED_NUMBER,
    PICKLED_TEXT,
    PICKLED_LIST, // or a tuple, or a set
    PICKLED_DICT
};

#define PICKLED_KIND_BITS 3
#define MAX_PICKLED (1U << (32 - PICKLED_KIND_BITS))

struct pickle {
    pickled root;
    bool is_cut;
    bool is_full;
    // stb_ds arrays, but for the map `runs`.
    struct pickle_node {
        uint32_t first; // in `items`; the same in lists that share them
        uint32_t count;
        uint32_t room; // 0 if the items are shared
    } * nodes;
    pickled *items;
    uint64_t *numbers;
    char *texts;
    struct pickle_run *runs;
};

void pickle_deinit(struct pickle *pickle);

static inline enum pickled_kind pickled_kind(pickled value) {
    return value & ((1U << PICKLED_KIND_BITS) - 1);
}

pickled pickle_add_number(struct pickle *pickle, uint64_t number);
pickled pickle_add_text(struct pickle *pickle, const char *text, size_t size);
pickled pickle_add_container(struct pickle *pickle, enum pickled_kind kind);
// A dict takes keys and values in turn. False if `container` is not one.
bool pickle_append(struct pickle *pickle, pickled container, const pickled *items, size_t count);

// Each takes a value of another kind as empty, or 0.
struct pickled_items {
    const pickled *items;
    size_t count;
};
struct pickled_items pickle_list(const struct pickle *pickle, pickled list);
// Keys and values in turn.
struct pickled_items pickle_dict(const struct pickle *pickle, pickled dict);
pickled pickle_get(const struct pickle *pickle, pickled dict, const char *key);
uint64_t pickle_number(const struct pickle *pickle, pickled value);
const char *pickle_text(const struct pickle *pickle, pickled value);
