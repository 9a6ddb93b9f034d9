#include "tracer/python/scan/scratch.h"

#include <sys/mman.h>

#include "schema/basics.h"

// Pages that are not touched cost nothing, and this saves a small scan most of its system calls.
#define MAPPING_UNIT (64 * KIB)
#define FIRST_SLOTS 1024

struct __attribute__((packed)) scratch_slot {
    uint64_t key;
    uint32_t value;
};

// Scans take turns, since each holds the GIL.
static size_t limit_bytes;
static size_t mapped_bytes;

void scratch_set_limit(size_t bytes) {
    limit_bytes = bytes;
}

static bool remap(struct scratch_array *array, size_t needed) {
    size_t old = array->mapped_bytes;
    size_t bytes = roundup(MAX(needed, old + old / 8), MAPPING_UNIT);
    if (mapped_bytes - old + bytes > limit_bytes)
        return false;
    void *items =
        old ? mremap(array->items, old, bytes, MREMAP_MAYMOVE)
            : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (items == MAP_FAILED)
        return false;
    mapped_bytes += bytes - old;
    array->items = items;
    array->mapped_bytes = bytes;
    return true;
}

void *scratch_extend(struct scratch_array *array, size_t count, size_t item_bytes) {
    size_t needed = (array->count + count) * item_bytes;
    if (needed > array->mapped_bytes && !remap(array, needed))
        return NULL;
    array->count += count;
    return (char *)array->items + needed - count * item_bytes;
}

void scratch_release(struct scratch_array *array) {
    if (array->mapped_bytes)
        munmap(array->items, array->mapped_bytes);
    mapped_bytes -= array->mapped_bytes;
    *array = (struct scratch_array){0};
}

static struct scratch_slot *slot_of(const struct scratch_map *map, uint64_t key) {
    for (size_t at = hash_bits(key, 32);; at++) {
        struct scratch_slot *slot = &map->slots.items[at & (map->slots.count - 1)];
        if (!slot->key || slot->key == key)
            return slot;
    }
}

uint32_t scratch_map_get(const struct scratch_map *map, uint64_t key) {
    return map->count ? slot_of(map, key)->value : 0;
}

static bool grow(struct scratch_map *map) {
    struct scratch_map larger = {.count = map->count};
    if (!ARRAY_EXTEND(&larger.slots, MAX(2 * map->slots.count, FIRST_SLOTS)))
        return false;
    for (size_t i = 0; i < map->slots.count; i++)
        if (map->slots.items[i].key)
            *slot_of(&larger, map->slots.items[i].key) = map->slots.items[i];
    scratch_map_release(map);
    *map = larger;
    return true;
}

bool scratch_map_set(struct scratch_map *map, uint64_t key, uint32_t value) {
    if (map->count * 4 >= map->slots.count * 3 && !grow(map))
        return false;
    struct scratch_slot *slot = slot_of(map, key);
    map->count += !slot->key;
    *slot = (struct scratch_slot){key, value};
    return true;
}

void scratch_map_release(struct scratch_map *map) {
    scratch_release(&map->slots.array);
    map->count = 0;
}
