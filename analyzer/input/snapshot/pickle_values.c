#include "analyzer/input/snapshot/pickle_values.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "analyzer/base/containers.h"
#include "analyzer/input/common/builder.h"

// Lists that long come in batches, and are not stacks.
#define LONGEST_SHARED 1000
#define MAX_RUNS (1 << 18)

struct pickle_run {
    uint64_t key;
    struct pickle_node value;
};

void pickle_deinit(struct pickle *pickle) {
    arrfree(pickle->nodes);
    arrfree(pickle->items);
    arrfree(pickle->numbers);
    arrfree(pickle->texts);
    hmfree(pickle->runs);
}

static pickled make(struct pickle *pickle, enum pickled_kind kind, size_t index) {
    pickle->is_full |= index >= MAX_PICKLED;
    return pickle->is_full ? 0 : (pickled)(index << PICKLED_KIND_BITS | kind);
}

static size_t index_of(pickled value) {
    return value >> PICKLED_KIND_BITS;
}

pickled pickle_add_number(struct pickle *pickle, uint64_t number) {
    if (number < MAX_PICKLED)
        return make(pickle, PICKLED_SMALL, number);
    arrput(pickle->numbers, number);
    return make(pickle, PICKLED_NUMBER, arrlenu(pickle->numbers) - 1);
}

pickled pickle_add_text(struct pickle *pickle, const char *text, size_t size) {
    size_t index = arrlenu(pickle->texts);
    size = MIN(size, MAX_IMPORTED_TEXT);
    *(char *)mempcpy(arraddnptr(pickle->texts, size + 1), text, size) = '\0';
    return make(pickle, PICKLED_TEXT, index);
}

pickled pickle_add_container(struct pickle *pickle, enum pickled_kind kind) {
    arrput(pickle->nodes, (struct pickle_node){0});
    return make(pickle, kind, arrlenu(pickle->nodes) - 1);
}

static void grow(struct pickle *pickle, struct pickle_node *node, const pickled *items,
                 size_t count) {
    size_t needed = node->count + count;
    if (needed > node->room) {
        size_t room = node->count ? 2 * needed : needed;
        size_t first = arrlenu(pickle->items);
        if ((pickle->is_full |= first + room >= MAX_PICKLED))
            return;
        arrsetlen(pickle->items, first + room);
        memcpy(pickle->items + first, pickle->items + node->first, node->count * sizeof *items);
        *node = (struct pickle_node){(uint32_t)first, node->count, (uint32_t)room};
    }
    memcpy(pickle->items + node->first + node->count, items, count * sizeof *items);
    node->count = (uint32_t)needed;
}

static void share(struct pickle *pickle, struct pickle_node *node, const pickled *items,
                  size_t count) {
    uint64_t key = XXH3_64bits(items, count * sizeof *items);
    struct pickle_node known = hmget(pickle->runs, key);
    if (known.count == count &&
        memcmp(pickle->items + known.first, items, count * sizeof *items) == 0) {
        *node = known;
        return;
    }
    grow(pickle, node, items, count);
    node->room = 0;
    if (hmlen(pickle->runs) < MAX_RUNS)
        hmput(pickle->runs, key, *node);
}

bool pickle_append(struct pickle *pickle, pickled container, const pickled *items, size_t count) {
    enum pickled_kind kind = pickled_kind(container);
    if (kind != PICKLED_LIST && kind != PICKLED_DICT)
        return false;
    struct pickle_node *node = &pickle->nodes[index_of(container)];
    count -= kind == PICKLED_DICT ? count % 2 : 0;
    if (count && kind == PICKLED_LIST && !node->count && count < LONGEST_SHARED)
        share(pickle, node, items, count);
    else if (count)
        grow(pickle, node, items, count);
    return true;
}

static struct pickled_items items_of(const struct pickle *pickle, pickled value,
                                     enum pickled_kind kind) {
    if (pickled_kind(value) != kind || !pickle->nodes[index_of(value)].count)
        return (struct pickled_items){0};
    struct pickle_node node = pickle->nodes[index_of(value)];
    return (struct pickled_items){pickle->items + node.first, node.count};
}

struct pickled_items pickle_list(const struct pickle *pickle, pickled list) {
    return items_of(pickle, list, PICKLED_LIST);
}

struct pickled_items pickle_dict(const struct pickle *pickle, pickled dict) {
    struct pickled_items pairs = items_of(pickle, dict, PICKLED_DICT);
    // No dict of a snapshot is so large, and every look into one would pay for it.
    pairs.count = MIN(pairs.count, 128);
    return pairs;
}

pickled pickle_get(const struct pickle *pickle, pickled dict, const char *key) {
    struct pickled_items pairs = pickle_dict(pickle, dict);
    for (size_t i = 0; i < pairs.count; i += 2) {
        const char *text = pickle_text(pickle, pairs.items[i]);
        if (*text == *key && strcmp(text, key) == 0)
            return pairs.items[i + 1];
    }
    return 0;
}

uint64_t pickle_number(const struct pickle *pickle, pickled value) {
    return pickled_kind(value) == PICKLED_NUMBER  ? pickle->numbers[index_of(value)]
           : pickled_kind(value) == PICKLED_SMALL ? index_of(value)
                                                  : 0;
}

const char *pickle_text(const struct pickle *pickle, pickled value) {
    return pickled_kind(value) == PICKLED_TEXT ? pickle->texts + index_of(value) : "";
}
