// The containers of a holder scan. Their memory is mapped apart from the job's heap, has one limit
// for them all, and goes back to the system when the scan ends. All start zeroed.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Until it is called again, the containers together may take this much.
void scratch_set_limit(size_t bytes);

// Its items may move when one is added.
#define ARRAY_OF(Type) \
    union { \
        struct scratch_array array; \
        struct { \
            Type *items; \
            size_t count; \
        }; \
    }

struct scratch_array {
    void *items;
    size_t count;
    size_t mapped_bytes;
};

// Makes room for more items, and returns the first. NULL at the limit.
void *scratch_extend(struct scratch_array *array, size_t count, size_t item_bytes);
void scratch_release(struct scratch_array *array);

#define ARRAY_EXTEND(list, number) \
    ((typeof((list)->items))scratch_extend(&(list)->array, number, sizeof *(list)->items))
// False at the limit.
#define ARRAY_ADD(list, ...) \
    ({ \
        typeof(*(list)->items) item_ = (__VA_ARGS__); \
        typeof((list)->items) place_ = ARRAY_EXTEND(list, 1); \
        if (place_) \
            *place_ = item_; \
        place_ != NULL; \
    })

// From keys that are not 0, such as addresses, to numbers.
struct scratch_map {
    ARRAY_OF(struct scratch_slot) slots;
    size_t count;
};

// 0 for a key that is not there.
uint32_t scratch_map_get(const struct scratch_map *map, uint64_t key);
// False at the limit.
bool scratch_map_set(struct scratch_map *map, uint64_t key, uint32_t value);
void scratch_map_release(struct scratch_map *map);
